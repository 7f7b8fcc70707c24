"""JSON, with or without comments and trailing commas."""

from collections.abc import Sequence
from functools import cached_property

from ....schema.values import ABSENT, KeyPath, Value, dotted, is_map, same
from ..braces import BLANK
from ..edits import ListEdit, Prune, Put, Remove
from ..syntax import FormatError, Spelled, check_puts
from .read import Outline, Source, read


class JsonSyntax:
    """A spelling is the value's own text; for an empty root, the whole file."""

    def __init__(self, text: str, *, comments: bool, trailing_commas: bool) -> None:
        self.text = text
        self._comments, self._trailing_commas = comments, trailing_commas
        self._source, root = self._read(text)
        if root is not ABSENT and not is_map(root):
            start = len(text) - len(self._source.code.lstrip(BLANK))
            raise FormatError.at(text, start, "the file does not hold a JSON object", "Its top level must be {...}.")
        self.value: dict[str, Value] = root if is_map(root) else {}

    @cached_property
    def _outline(self) -> Outline:
        return Outline(self._source)

    def offset(self, path: KeyPath) -> int | None:
        member = self._outline.member(path)
        return member.start if member else None

    def spelling(self, path: KeyPath) -> str | None:
        if not path:
            return None if self.value else self.text
        member = self._outline.member(path)
        return self.text[member.value_start : member.end] if member else None

    def splice(self, edits: Sequence[Put | Remove]) -> str:
        from .edit import changed

        self._check(edits)
        puts = {edit.path: self._written(edit) for edit in edits if isinstance(edit, Put)}
        removes = [edit.path for edit in edits if isinstance(edit, Remove)]
        return changed(self._outline, puts, removes, strict=not (self._comments or self._trailing_commas))

    def relist(self, edits: Sequence[ListEdit]) -> str:
        from .edit import with_lists

        self._check([edit.put for edit in edits])
        return with_lists(self._outline, edits)

    def prune(self, prunes: Sequence[Prune]) -> str:
        from .edit import pruned

        return pruned(self._outline, prunes) if prunes else self.text

    def _read(self, text: str) -> tuple[Source, Value]:
        return read(text, comments=self._comments, trailing_commas=self._trailing_commas)

    def _check(self, edits: Sequence[Put | Remove]) -> None:
        if not self._comments and self._source.code != self.text:
            raise FormatError.at(
                self.text,
                self.text.index("/"),
                "this agent does not allow comments in this file, so it could not read what would be added",
                "Remove the comments.",
            )
        for edit in edits:
            if path := self._outline.repeated_key(edit.path):
                cause = f"the key {dotted(path)} appears more than once, and agents read only the last"
                raise FormatError.at(self.text, self.offset(path) or 0, cause, "Merge them into one.")
        check_puts(self.text, self.value, edits, self.offset)

    def _written(self, put: Put) -> Value:
        """The put's spelling if it is exactly one value, and the right one; else the value."""
        if put.spelling is None:
            return put.value
        try:
            source, value = self._read(put.spelling)
        except FormatError:
            return put.value
        fits = same(value, put.value) and source.code == source.code.strip(BLANK)
        return Spelled(put.spelling) if fits else put.value
