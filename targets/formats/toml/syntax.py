"""TOML. tomli reads the values, since Codex takes TOML 1.1 and tomllib does not; a scan finds where they are."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from ....schema.values import KeyPath
from ..edits import ListEdit, Prune, Put, Remove
from ..syntax import check_puts
from .read import read

if TYPE_CHECKING:
    from .scan import Outline


class TomlSyntax:
    """Most runs only read, so the code that edits is imported when it is first needed."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.value = read(text)

    @cached_property
    def _outline(self) -> "Outline":
        from .scan import Outline

        return Outline(self.text)

    def offset(self, path: KeyPath) -> int | None:
        node = self._outline.find(path) if path else None
        if node is None:
            return None
        statement = (node.section and node.section.header) or node.statements[0]
        outer_keys = 0 if statement.is_header else len(statement.section.path)
        return statement.key_spans[len(path) - outer_keys - 1][0]

    def spelling(self, path: KeyPath) -> str | None:
        from .spelling import spelling

        if not path:
            return None if self.value else self.text
        node = self._outline.find(path)
        return spelling(self._outline, node) if node else None

    def splice(self, edits: Sequence[Put | Remove]) -> str:
        from .edit import changed

        check_puts(self.text, self.value, edits, self.offset)
        return changed(self._outline, edits)

    def relist(self, edits: Sequence[ListEdit]) -> str:
        from .edit import with_lists

        check_puts(self.text, self.value, [edit.put for edit in edits], self.offset)
        return with_lists(self._outline, edits)

    def prune(self, prunes: Sequence[Prune]) -> str:
        from .edit import pruned

        return pruned(self._outline, prunes) if prunes else self.text
