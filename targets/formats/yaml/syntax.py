"""YAML: the `Syntax` that reads a document and splices it.

Edits are worked out on a text that ends with a line end, so that every member is a run of whole lines. A file
that had none loses it again afterwards.
"""

import re
from collections.abc import Callable, Sequence
from functools import cached_property

from ruamel.yaml.nodes import MappingNode

from ....schema.loading.yaml_nodes import entries, to_value
from ....schema.values import KeyPath, Value, same
from ..edits import ListEdit, Prune, Put, Remove, edited
from ..syntax import FormatError, spliced
from .layout import Layout, node_start, odd_line_break, top_level
from .lists import list_splices
from .paths import find
from .put import put_splices
from .remove import prune_splices, remove_splices
from .spelling import Spelling

_BLOCK_SCALAR_HEADER = re.compile(r"[|>][-+0-9]*(?:[ \t]*\r?$|[ \t]+#)", re.MULTILINE)


class YamlSyntax:
    def __init__(self, text: str) -> None:
        self.text = text
        self._root = top_level(text, MappingNode, "map", "Write `key: value` lines there.")
        self.value: dict[str, Value] = to_value(self._root) or {}
        self._unterminated = bool(text) and not text.endswith("\n")

    def offset(self, path: KeyPath) -> int | None:
        node, key = self._root, None
        if self._odd_break is None and (found := find(self._layout, path)):
            return found[1].start
        # What an alias or a merge provides is written at its anchor.
        for name in path:
            if not isinstance(node, MappingNode) or name not in (members := entries(node)):
                return None
            key, node = members[name]
        return None if key is None else node_start(key)

    def spelling(self, path: KeyPath) -> str | None:
        if self._odd_break is not None:
            return None
        layout = self._layout
        if not path:
            return "" if layout.root is None else layout.text[layout.root.start : layout.root.end]
        found = find(layout, path)
        return Spelling.of(layout, *found).encode() if found and found[1].regular else None

    def splice(self, edits: Sequence[Put | Remove]) -> str:
        layout = self._editable()
        puts = [edit for edit in edits if isinstance(edit, Put)]
        removed = [edit.path for edit in edits if isinstance(edit, Remove)]
        # Made first in any case, so that a refusal is located in the user's text.
        cuts = remove_splices(layout, removed)
        text = layout.text
        if puts:
            text = spliced(text, put_splices(layout, self.value, puts, ends_open=self._ends_open))
        if puts and cuts:
            # Two passes spare each kind of edit from knowing which commas and neighbours the other leaves.
            if (halfway := _parsed(text)) is None or halfway._odd_break is not None:
                return text
            cuts = remove_splices(halfway._layout, removed)
        return self._with_own_ending(spliced(text, cuts), lambda value: same(value, edited(self.value, edits)))

    def relist(self, edits: Sequence[ListEdit]) -> str:
        text = spliced(self._editable().text, list_splices(self._layout, edits))
        return self._with_own_ending(text, lambda value: same(value, edited(self.value, [each.put for each in edits])))

    def prune(self, prunes: Sequence[Prune]) -> str:
        if self._odd_break is not None or not (splices := prune_splices(self._layout, prunes)):
            return self.text
        ignored = [Remove(prune.path) for prune in prunes if prune.path]
        return self._with_own_ending(
            spliced(self._layout.text, splices), lambda value: same(edited(value, ignored), edited(self.value, ignored))
        )

    def _editable(self) -> Layout:
        if (odd := self._odd_break) is not None:
            remedy = "Replace the character here with a line end."
            raise FormatError.at(self.text, odd, "a line ends in neither LF nor CRLF", remedy)
        return self._layout

    @cached_property
    def _odd_break(self) -> int | None:
        return odd_line_break(self.text, self._root)

    @cached_property
    def _layout(self) -> Layout:
        return Layout(self.text, self._root)

    @property
    def _ends_open(self) -> bool:
        scalars = self._layout.block_scalars
        return self._unterminated and bool(scalars) and scalars[-1].end >= len(self.text)

    def _with_own_ending(self, text: str, is_right: Callable[[dict[str, Value]], bool]) -> str:
        """Drop the line end that the file never had, unless a block scalar now ends the file and needs it."""
        if not self._unterminated:
            return text
        bare = text.removesuffix("\n").removesuffix("\r")
        if not _BLOCK_SCALAR_HEADER.search(bare):
            return bare
        result = _parsed(bare)
        return bare if result is not None and is_right(result.value) else text


def _parsed(text: str) -> YamlSyntax | None:
    try:
        return YamlSyntax(text)
    except FormatError:
        return None
