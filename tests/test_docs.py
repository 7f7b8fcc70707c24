"""The generated pages are current, and every relative link in the manual leads somewhere."""

import os
import re
import subprocess
import sys
from collections import Counter
from functools import cache
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

from agentform.schema.manifest.model import Manifest
from support import ROOT

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md")), *sorted((ROOT / "examples").rglob("*.md"))]


def read(path):
    return path.read_text(encoding="utf-8")


@cache
def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(read(page))


def links(page):
    inline = (child for token in tokens(page) for child in token.children or ())
    return [target for token in inline if (target := token.attrGet("href") or token.attrGet("src"))]


def anchors(page):
    """As GitHub makes them: a repeated heading gets a number."""
    parsed = tokens(page)
    headings = [parsed[index + 1] for index, token in enumerate(parsed) if token.type == "heading_open"]
    titles = ["".join(child.content for child in heading.children) for heading in headings]
    counts = Counter(re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles)
    return {f"{name}-{number}" if number else name for name, count in counts.items() for number in range(count)}


def destination(page, link):
    path = unquote(urlsplit(link).path)
    return (page.parent / path).resolve() if path else page


def broken_links(page):
    def resolves(link):
        target, anchor = destination(page, link), unquote(urlsplit(link).fragment)
        return target.exists() and (not anchor or (target.suffix == ".md" and anchor in anchors(target)))

    return [link for link in links(page) if not urlsplit(link).scheme and not resolves(link)]


def test_the_generated_pages_are_current_even_in_a_narrow_coloured_terminal(tmp_path):
    folder = tmp_path / "generated"
    folder.mkdir()
    terminal = {**os.environ, "COLUMNS": "30", "FORCE_COLOR": "1"}
    subprocess.run([sys.executable, "-m", "docs.generate", folder], cwd=ROOT, env=terminal, check=True)
    generated = {page.name: read(page) for page in folder.iterdir()}
    assert set(generated) == {template.stem for template in (DOCS / "generate").glob("*.md.in")} != set()
    stale = [name for name, text in generated.items() if read(DOCS / "reference" / name) != text]
    assert stale == [], "Regenerate them: python3 dev.py docs"


def test_the_reference_has_every_key_of_the_json_schema():
    schema = Manifest.model_json_schema()
    keys = Counter(key for section in (schema, *schema["$defs"].values()) for key in section["properties"])
    assert Counter(re.findall(r"^\| `(\w+)` \|", read(DOCS / "reference/manifest-reference.md"), re.MULTILINE)) == keys


def test_every_relative_link_and_anchor_resolves():
    assert [f"{page.relative_to(ROOT)}: {link}" for page in PAGES for link in broken_links(page)] == []


def test_a_missing_page_image_or_anchor_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# `a.b` c\n# A\n# A\n[1](#ab-c) [2](page.md#a-1) [3](#a-2) [4](gone.md) ![5](x.svg) `[6](code)`\n")
    assert broken_links(page) == ["#a-2", "gone.md", "x.svg"]


def test_the_readme_links_to_every_page():
    readme = ROOT / "README.md"
    linked = {destination(readme, link) for link in links(readme)}
    assert [page.name for page in sorted(DOCS.rglob("*.md")) if page not in linked] == []
