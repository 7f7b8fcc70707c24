"""A config file's bytes as a value that can be edited without disturbing the rest."""

import codecs
import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import cast

from ...schema.frozen import frozen
from ...schema.stored.ownership import Format
from ...schema.values import ABSENT, KeyPath, Value, dotted, is_element, is_list, lookup, same
from .edits import Edit, ListEdit, Prune, Put, Remove, edited, list_edits
from .elements import has_comments
from .syntax import FormatError, Layered, Listing, Syntax, position, with_paste_named

MEGABYTE = 1024 * 1024


_NAMED: dict[Format, tuple[Format, str]] = {"toml-named": ("toml", "mcp_servers"), "yaml-named": ("yaml", "mcpServers")}
"""The format underneath, and the key of the list."""


def size_limit(format: Format) -> int:
    """TOML, YAML and Markdown are parsed in Python, and no agent keeps bulk data in them."""
    return (8 if not format.startswith("json") else 256) * MEGABYTE


def _parse(text: str, format: Format) -> Syntax:
    if format == "toml":
        from .toml.syntax import TomlSyntax

        return TomlSyntax(text)
    if format == "yaml":
        from .yaml.syntax import YamlSyntax

        return YamlSyntax(text)
    if format in _NAMED:
        from .named import NamedSyntax

        plain, key = _NAMED[format]
        return NamedSyntax(Document(plain, b"", _parse(text, plain)), key, vanishes=plain == "toml")
    if format == "markdown":
        from .markdown import MarkdownSyntax

        return MarkdownSyntax(text)
    if format == "dsh":
        from .dsh.syntax import DshSyntax

        return DshSyntax(text)
    from .jsonc.syntax import JsonSyntax

    return JsonSyntax(text, comments=format != "json", trailing_commas=format == "jsonc")


def decode(data: bytes) -> tuple[bytes, str]:
    """A config's BOM, if any, and its text."""
    if not json.detect_encoding(data).startswith("utf-8") or b"\0" in data[:4]:
        raise FormatError("the file is UTF-16 or binary, which agents cannot read", "Save it as UTF-8.", 1, 1)
    bom = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    try:
        return bom, data.decode("utf-8-sig")
    except UnicodeDecodeError as problem:
        before = problem.object[: problem.start].decode()
        raise FormatError.at(before, len(before), "the file is not valid UTF-8", "Save it as UTF-8.") from None


@frozen
class Document:
    format: Format
    bom: bytes
    syntax: Syntax

    @classmethod
    def parse(cls, data: bytes, format: Format) -> "Document":
        bom, text = decode(data)
        try:
            return cls(format, bom, _parse(text, format))
        except FormatError as problem:
            raise (problem if format in ("yaml", "yaml-named", "dsh") else with_paste_named(problem, text)) from None

    @property
    def value(self) -> dict[str, Value]:
        return self.syntax.value

    @property
    def text(self) -> str:
        return self.syntax.text

    def encode(self) -> bytes:
        return self.bom + self.text.encode()

    def spelling(self, path: KeyPath) -> str | None:
        return None if lookup(self.value, path) is ABSENT or is_element(path) else self.syntax.spelling(path)

    def position(self, path: KeyPath) -> tuple[int, int] | None:
        offset = self.syntax.offset(path[:-1] if is_element(path) else path)
        return None if offset is None else position(self.text, offset)

    def overriders(self, path: KeyPath) -> list[KeyPath]:
        """The later parts of the file that override this entry."""
        return cast(Layered, self.syntax).overriders(path) if self.format == "dsh" else []

    def edit(self, edits: Sequence[Edit]) -> "Document":
        """The edited document, reparsed; refused unless exactly the intended values changed."""
        changes = [
            edit
            for edit in edits
            if isinstance(edit, Put) or (isinstance(edit, Remove) and lookup(self.value, edit.path) is not ABSENT)
        ]
        lists = [each for each in list_edits(self.value, changes) if each.gone or each.new]
        made = [each.put for each in lists if lookup(self.value, each.path) in (ABSENT, None)]
        document = self._relisted([each for each in lists if lookup(self.value, each.path) not in (ABSENT, None)])
        document = document._changed([*(edit for edit in changes if not is_element(edit.path)), *made])
        prunes = sorted((edit for edit in edits if isinstance(edit, Prune)), key=lambda prune: -len(prune.path))
        for _, level in groupby(prunes, key=lambda prune: len(prune.path)):
            document = document._pruned(same_depth := list(level))._lists_pruned(same_depth)
        return document

    def _relisted(self, edits: Sequence[ListEdit]) -> "Document":
        """Unlike a member's value, a list is never rendered anew: that would drop its comments."""
        if not edits:
            return self
        for path in (edit.path for edit in edits if not is_list(lookup(self.value, edit.path))):
            line, column = self.position(path) or (None, None)
            raise FormatError(f"`{dotted(path)}` is not a list", "Make it one, or remove it.", line, column)
        result = self._reparsed(self.syntax.relist(edits)) if isinstance(self.syntax, Listing) else None
        # An array of TOML tables has no text without an element.
        vanished = [e.path for e in edits if result and not e.put.value and lookup(result.value, e.path) is ABSENT]
        if result and self._leads_to(result, [Remove(e.path) if e.path in vanished else e.put for e in edits]):
            return result
        raise _too_much(*self.position(edits[0].path) or ())

    def _lists_pruned(self, prunes: Sequence[Prune]) -> "Document":
        edits: list[Put | Remove] = []
        for prune in prunes:
            if lookup(self.value, prune.path) != [] or has_comments(self.spelling(prune.path) or ""):
                continue
            if prune.spelling is None:
                edits.append(Remove(prune.path))
            elif self.format != "toml" and {"[", "{"}.isdisjoint(prune.spelling):  # It was null.
                edits.append(Put(prune.path, None, prune.spelling))
        return self._changed(edits)

    def _changed(self, edits: Sequence[Put | Remove]) -> "Document":
        if not edits:
            return self
        if (result := self._reparsed(self.syntax.splice(edits))) and self._leads_to(result, edits):
            return result
        if any(isinstance(edit, Put) and edit.spelling is not None for edit in edits):
            return self._changed([replace(e, spelling=None) if isinstance(e, Put) else e for e in edits])
        raise _too_much()

    def _leads_to(self, result: "Document", edits: Sequence[Put | Remove]) -> bool:
        # A TOML table that only its sub-tables implied has no text of its own, and goes with the last of them.
        emptied = {e.path[:depth] for e in edits if isinstance(e, Remove) for depth in range(1, len(e.path))}
        written = [edit.path for edit in edits if isinstance(edit, Put)]
        return _matches(result.value, _without_vanished(edited(self.value, edits), result.value, emptied), written)

    def _pruned(self, prunes: Sequence[Prune]) -> "Document":
        empty = [prune for prune in prunes if lookup(self.value, prune.path) == {}]
        if not empty or (text := self.syntax.prune(empty)) == self.text or (result := self._reparsed(text)) is None:
            return self
        paths = [prune.path for prune in empty if prune.path]
        expected = edited(self.value, [Put(path, None) for path in paths if lookup(result.value, path) is None])
        emptied = {path[:depth] for path in paths for depth in range(1, len(path) + 1)}
        # Pruning only tidies, so a doubtful result is dropped and not reported.
        return result if _matches(result.value, _without_vanished(expected, result.value, emptied), []) else self

    def _reparsed(self, text: str) -> "Document | None":
        try:
            return Document(self.format, self.bom, _parse(text, self.format))
        except FormatError:
            return None


def _too_much(line: int | None = None, column: int | None = None) -> FormatError:
    cause = "editing this file would change more than was intended, so it was left alone"
    return FormatError(cause, "Make the change by hand, and please report the file's layout as a bug.", line, column)


def _matches(actual: dict[str, Value], expected: dict[str, Value], written: Sequence[KeyPath]) -> bool:
    """`==` is many times faster than `same` on a large file, but takes true for 1 and fails on NaN."""
    if actual == expected:
        return all(same(lookup(actual, path), lookup(expected, path)) for path in written)
    return same(actual, expected)


def _without_vanished(expected: dict[str, Value], actual: dict[str, Value], paths: set[KeyPath]) -> dict[str, Value]:
    """`expected` less those empty maps at `paths` that `actual` no longer has."""
    for _, level in groupby(sorted(paths, key=len, reverse=True), key=len):
        gone = [Remove(path) for path in level if lookup(expected, path) == {} and lookup(actual, path) is ABSENT]
        expected = edited(expected, gone)
    return expected
