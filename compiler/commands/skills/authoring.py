"""Starting a skill, and raising its version."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from importlib.resources import files
from itertools import islice
from pathlib import Path
from typing import Literal

from ....schema.diagnostics import Location, Refusal, error
from ....schema.frozen import frozen
from ....targets.templates import render
from ...apply import outputs
from ...editing.manifest_text import ManifestText
from ...kinds.skills.discover import SKILL_NAME, local_sources
from ...kinds.skills.frontmatter import MAX_DESCRIPTION, Unusable, parse_frontmatter
from ...kinds.skills.walk import SKILL_FILE
from ...workspace.host import Options
from ...workspace.version_order import is_higher
from .catalog import Catalog

Part = Literal["major", "minor", "patch"]

_NUMBERS = re.compile(r"([vV]?)([0-9]{1,30}(?:\.[0-9]{1,30})*)(-[^+\s]+)?(?:\+\S+)?")
_FRONTMATTER = re.compile(r"\A\ufeff?\s*---[ \t]*(\r\n|\n|\r)(.*?)(?<=[\r\n])(?:---|\.\.\.)[ \t]*(?=[\r\n]|\Z)", re.S)
_KEY = r"""(?<![\w-])["']?{}["']?[ \t]*:"""
_NOTHING = r"""(?:[ \t]+(?:""|''|~|null|Null|NULL))?(?=[ \t]*[\r\n,}]|[ \t]+#)"""
_BEFORE_PLAIN_VALUE = re.compile(r":[ \t]+\Z")
_READS_AS_OTHER_NUMBER = re.compile(r"[0-9]+\.[0-9]+0")

NEW_SOURCE = "./skills"
_FIRST_VERSION = "0.1.0"
_MAX_CANDIDATES = 100
_PLACEHOLDER = "Say what this skill does, and when an agent should use it."
_WRITABLE_VERSION = r"[0-9A-Za-z](?:[0-9A-Za-z.+_-]{0,62}[0-9A-Za-z])?"


@frozen
class Bump:
    path: Path
    before: str | None
    after: str


def add_skill(options: Options, name: str, description: str | None) -> tuple[Path, bool]:
    """The new file, and whether its folder had to be added to the manifest as a source."""
    if not re.fullmatch(SKILL_NAME, name):
        remedy = "Use up to 64 lower-case letters, digits and single hyphens, as in `review-pr`."
        raise Refusal(error("skill-name", f"`{name[:80]}` cannot be a skill's name", remedy))
    is_ours = name == "agentform" and description is None
    description = _PLACEHOLDER if description is None else " ".join(description.split())
    if not 0 < len(description) <= MAX_DESCRIPTION or re.search("[\x00-\x1f\ud800-\udfff]", description):
        message = f"a description is plain text of 1 to {MAX_DESCRIPTION} characters"
        raise Refusal(error("skill-description", message, "Correct it, or leave --description out."))
    catalog = Catalog.open(options)
    source = _folder_of_skills(catalog)
    text = _with_new_source(catalog) if source is None else None
    folder = (source or catalog.source.path.parent / NEW_SOURCE) / name
    if name in catalog.workspace.lock_section.tombstones:
        remedy = f"Choose another name, or run `agentform skill restore {name}`."
        raise Refusal(error("tombstoned", f"the skill `{name}` was removed, so no agent would get it", remedy))
    namesakes = (found.folder for found in catalog.discovery.found if found.name.casefold() == name)
    if taken := next(namesakes, folder if os.path.lexists(folder) else None):
        remedy = "Edit it, or choose another name."
        raise Refusal(error("exists", f"`{name}` already exists", remedy, Location(str(taken))))
    if is_ours:
        content = files("agentform.plugin").joinpath(f"skills/agentform/{SKILL_FILE}").read_text(encoding="utf-8")
    else:
        content = render("skill.md.j2", name=name, description=description, version=_FIRST_VERSION)
    outputs.create(folder / SKILL_FILE, content)
    if text is not None:
        outputs.replace(text.path, text.original, text.encode())
    return folder / SKILL_FILE, text is not None


def _folder_of_skills(catalog: Catalog) -> Path | None:
    """A source that is itself a skill has no room for another."""
    removed = catalog.workspace.lock_section.tombstones
    for _, keys, folder in local_sources(catalog.locator):
        is_a_skill = os.path.lexists(folder / SKILL_FILE) or (folder.name in removed and not os.path.lexists(folder))
        if catalog.source.origin.find(keys).layer.role == "manifest" and not is_a_skill:
            return folder
    return None


def _with_new_source(catalog: Catalog) -> ManifestText:
    text = ManifestText.of(catalog.source)
    edited = text.extend(("skills", "sources"), [NEW_SOURCE])
    loses_comments = edited.document.text.count("#") < text.document.text.count("#")
    if loses_comments or os.path.lexists(catalog.source.path.parent / NEW_SOURCE / SKILL_FILE):
        message, remedy = "the manifest names no local folder of skills", "Add one to `skills.sources`."
        raise Refusal(error("no-source", message, remedy, catalog.source.locate("skills", "sources")))
    return edited


def bump_skill(options: Options, name: str, part: Part, to: str | None) -> Bump:
    found = Catalog.open(options).require(name)
    if found.fetched:
        remedy = f"Raise it there, then run `agentform {'plugin update' if found.bundled else f'skill update {name}'}`."
        raise Refusal(error("fetched", f"the skill `{name}` comes from the git source {found.origin}", remedy))
    path = found.folder / SKILL_FILE
    if not path.is_file():
        raise Refusal(error("no-file", "this is not a file", "Correct it, or remove it.", Location(str(path))))
    data = path.read_bytes()
    try:
        old = parse_frontmatter(data).version
    except Unusable as reason:
        raise Refusal(error("skill-skipped", f"this file {reason}", reason.remedy, Location(str(path)))) from None
    new = _chosen_version(old, part, to)
    edited = _with_version(data, old, new)
    if edited is None:
        remedy = f"Set the version to {new} by hand, and save the file as UTF-8."
        raise Refusal(error("cannot-bump", "cannot change the version and nothing else", remedy, Location(str(path))))
    outputs.replace(path, data, edited)
    return Bump(path, old, new)


def _chosen_version(old: str | None, part: Part, to: str | None) -> str:
    if to is not None and not re.fullmatch(_WRITABLE_VERSION, to):
        raise Refusal(error("bad-version", f"`{to[:80]}` is not a version", "Write it like 1.2.0."))
    new = to or (next_version(old, part) if old else "1.0.0" if part == "major" else _FIRST_VERSION)
    if new is None:
        raise Refusal(error("bad-version", f"cannot tell what follows the version `{old}`", "Name it with --to."))
    if old is not None and not is_higher(new, old):
        raise Refusal(error("bad-version", f"the version {new} is not above {old}", "Name a higher one with --to."))
    return new


def _with_version(data: bytes, old: str | None, new: str) -> bytes | None:
    edited = _best_edit(data, old, new)
    if edited is not None and _quirks(edited) > _quirks(data):
        # `version` and `metadata.version` agreed, and must go on agreeing.
        edited = _best_edit(edited, old, new)
    return edited if edited is not None and _quirks(edited) <= _quirks(data) else None


def _best_edit(data: bytes, old: str | None, new: str) -> bytes | None:
    before = parse_frontmatter(data)
    fitting: list[bytes] = []
    for text in islice(_candidates(data.decode("utf-8", "surrogateescape"), old, new), _MAX_CANDIDATES):
        edited = text.encode("utf-8", "surrogateescape")
        with suppress(Unusable):
            after = parse_frontmatter(edited)
            if (after.name, after.description, after.version) == (before.name, before.description, new):
                fitting.append(edited)
    return min(fitting, key=_quirks, default=None)


def _quirks(data: bytes) -> int:
    return len(parse_frontmatter(data).quirks)


def next_version(version: str, part: Part) -> str | None:
    """None if it is not made of numbers. As in semver, a pre-release is followed by its own release."""
    if not (match := _NUMBERS.fullmatch(version)):
        return None
    written, position = match[2].split("."), ("major", "minor", "patch").index(part)
    written += ["0"] * (position + 1 - len(written))
    if not match[3] or any(map(int, written[position + 1 :])):
        raised = str(int(written[position]) + 1).zfill(len(written[position]))
        written[position:] = [raised, *["0"] * (len(written) - position - 1)]
    return match[1] + ".".join(written)


def _candidates(text: str, old: str | None, new: str) -> Iterator[str]:
    """Every edit that could be the right one. Frontmatter is often not valid YAML, so no parser's marks help."""
    if block := _FRONTMATTER.match(text):
        edits = _additions(block[2], f'"{new}"', block[1]) if old is None else _replacements(block[2], old, new)
        for start, end, insert in edits:
            yield text[: block.start(2) + start] + insert + text[block.start(2) + end :]


def _replacements(block: str, old: str, new: str) -> Iterator[tuple[int, int, str]]:
    for found in re.finditer(rf"(?<![\w.]){re.escape(old)}(?![\w.])", block):
        # Plain `1.10` is the number 1.1 to other YAML readers.
        needs_quotes = _READS_AS_OTHER_NUMBER.fullmatch(new) and _BEFORE_PLAIN_VALUE.search(block, 0, found.start())
        yield *found.span(), f'"{new}"' if needs_quotes else new


def _additions(block: str, quoted: str, line_end: str) -> Iterator[tuple[int, int, str]]:
    for empty in re.finditer(f"{_KEY.format('version')}({_NOTHING})", block):
        yield *empty.span(1), f" {quoted}"
    metadata = re.search(rf"(?<![^\r\n]){_KEY.format('metadata')}", block)
    if metadata is None:
        yield len(block), len(block), f"metadata:{line_end}  version: {quoted}{line_end}"
    elif flow := re.compile(r"\s*\{(?=\s*(\})?)").match(block, metadata.end()):
        yield flow.end(), flow.end(), f'"version": {quoted}' + ("" if flow[1] else ", ")
    elif rest := re.compile(rf"({_NOTHING})([^\r\n]*(?:\r\n|\n|\r))").match(block, metadata.end()):
        child = re.compile(r"(?:[ \t]*(?:#[^\r\n]*)?[\r\n])*+( *)(- )?").match(block, rest.end())
        if child and not child[2]:
            yield *rest.span(), f"{rest[2]}{child[1] or '  '}version: {quoted}{line_end}"
    # For a `metadata` that is no map.
    yield len(block), len(block), f"version: {quoted}{line_end}"
