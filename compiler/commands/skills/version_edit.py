"""Splicing a version into a SKILL.md.

Frontmatter is often not valid YAML, so there are no parser marks to trust. Instead this offers every edit that could
be the right one, and the caller keeps the first that reads back as intended.
"""

import re
from collections.abc import Iterator
from typing import Literal

Part = Literal["major", "minor", "patch"]

_NUMBERS = re.compile(r"([vV]?)([0-9]{1,30}(?:\.[0-9]{1,30})*)(-[^+\s]+)?(?:\+\S+)?")
_FRONTMATTER = re.compile(r"\A\ufeff?\s*---[ \t]*(\r\n|\n|\r)(.*?)(?<=[\r\n])(?:---|\.\.\.)[ \t]*(?=[\r\n]|\Z)", re.S)
_KEY = r"""(?<![\w-])["']?{}["']?[ \t]*:"""
_NOTHING = r"""(?:[ \t]+(?:""|''|~|null|Null|NULL))?(?=[ \t]*[\r\n,}]|[ \t]+#)"""
_BEFORE_PLAIN_VALUE = re.compile(r":[ \t]+\Z")
_READS_AS_OTHER_NUMBER = re.compile(r"[0-9]+\.[0-9]+0")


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


def candidates(text: str, old: str | None, new: str) -> Iterator[str]:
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
