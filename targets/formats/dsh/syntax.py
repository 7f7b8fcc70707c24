"""The MCP rows of a dsh patch, which is a YAML list, read as `{"servers": {NAME: ENTRY}}`.

An entry is a row's `config`, with `transport` under the usual name `type`, and the row's own `disabled`.
"""

import re
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from ....schema.frozen import frozen
from ....schema.loading.yaml_nodes import entries, to_value
from ....schema.values import KeyPath, Value, is_map, lookup, same
from ..edits import Prune, Put, Remove, edited
from ..syntax import FormatError, Splice, line_end, spliced
from ..yaml.layout import children, content_end, has_anchor, node_end, node_start, top_level
from ..yaml.render import Style, block
from ..yaml.syntax import YamlSyntax
from .values import read, with_stand_ins

SERVERS = "servers"
_CLIENT = "@deepseek-ai/dsh-mcp-client"
_PATCH = "patch"
_SET_ASIDE = "# when empty: "
"""Put before a file's `[]` while it has rows, so that it can come back in its place."""


@frozen
class _Row:
    node: Node
    patch: Node
    """The item of the top-level list that inserts it."""


class DshSyntax:
    def __init__(self, text: str) -> None:
        self.text = text
        self._eol = line_end(text)
        self._lines = text if text.endswith("\n") or not text else text + self._eol
        self._root = _root_list(text)
        self._patches = children(self._root)
        self._rows: dict[str, list[_Row]] = {}
        for patch in self._patches:
            for node in _inserted(patch):
                if (name := _server_name(node)) is not None:
                    self._rows.setdefault(name, []).append(_Row(node, patch))
        # Of two rows with one name, dsh loads the first.
        servers = {name: _entry(rows[0].node) for name, rows in self._rows.items()}
        self.value: dict[str, Value] = {SERVERS: servers} if servers else {}

    def overriders(self, path: KeyPath) -> list[KeyPath]:
        return [(_PATCH, path[-1])] if self._later_patch(path[-1]) is not None else []

    def offset(self, path: KeyPath) -> int | None:
        if len(path) < 2 or path[1] not in self._rows:
            return None
        node = self._later_patch(path[1]) if path[0] == _PATCH else self._rows[path[1]][0].node
        return None if node is None else node_start(node)

    def spelling(self, path: KeyPath) -> str | None:
        if not path:
            return "" if self._root is None else "list"
        with suppress(FormatError):
            if len(path) > 1:
                start, end = self._span(self._rows[path[1]][0].node)
                text = self._lines[start:end]
                return text if len(path) == 2 else YamlSyntax(text.replace("-", " ", 1)).spelling(_in_row(path[2:]))
        return None

    def splice(self, edits: Sequence[Put | Remove]) -> str:
        wanted: dict[str, Value] = edited(self.value, edits).get(SERVERS, {})
        tagged: list[str] = []
        marker = "js" + secrets.token_hex(8)

        def stand_in(spelled: str) -> str:
            tagged.append(spelled)
            return f"{marker}n{len(tagged) - 1}n"

        splices: list[Splice] = []
        gone: list[_Row] = []
        added = ""
        for name in dict.fromkeys([*self._rows, *wanted]):
            own = [edit for edit in edits if edit.path[1:2] == (name,)]
            if name not in self._rows:
                added += self._new_patch(name, wanted[name], with_stand_ins(wanted[name], stand_in), own)
            elif name not in wanted:
                gone.append(self._only_row(name))
            elif not same(wanted[name], old := self.value[SERVERS][name]):
                changes = _row_edits(old, wanted[name], own)
                plain = [
                    replace(e, value=with_stand_ins(e.value, stand_in)) if isinstance(e, Put) else e for e in changes
                ]
                splices.append(self._changed_row(self._only_row(name), plain))
        cuts, emptied = self._cuts(gone)
        text = spliced(self._lines, [*splices, *cuts, *self._appending(added)])
        if emptied and not added:
            text = self._as_empty_list(text)
        text = self._with_own_ending(re.sub(rf"{marker}n(\d+)n", lambda found: tagged[int(found[1])], text))
        if not same(_other_rows(_root_list(text)), _other_rows(self._root)):
            raise FormatError("editing this file would change another row", "End the file with a line break.")
        return text

    def prune(self, prunes: Sequence[Prune]) -> str:
        """Take away the `[]` that stands in for our last row, where the file had no list before."""
        if self._root is None or self._patches or not any(not each.path and not each.spelling for each in prunes):
            return self.text
        start, bare = node_start(self._root), "[]" + self._eol
        return self._with_own_ending(self._lines[:start]) if self._lines[start:] == bare else self.text

    def _later_patch(self, name: str) -> Node | None:
        if name not in self._rows or (row_id := _scalar((row := self._rows[name][0]).node, "id")) is None:
            return None
        for patch in self._patches[self._patches.index(row.patch) + 1 :]:
            if _scalar(patch, "id") == row_id and (_member(patch, "config") or _scalar(patch, "disabled")):
                return patch
        return None

    def _only_row(self, name: str) -> _Row:
        row, *others = self._rows[name]
        if others:
            raise self._refusal(others[0].node, "this is a second row with the same `serverName`", "Delete one.")
        if has_anchor(row.node) or getattr(row.patch, "anchor", None):
            raise self._refusal(row.node, "this row uses anchors or aliases", "Write its values out.")
        return row

    def _refusal(self, node: Node, cause: str, remedy: str) -> FormatError:
        return FormatError.at(self.text, node_start(node), cause, remedy)

    def _line_start(self, offset: int) -> int:
        return self._lines.rfind("\n", 0, offset) + 1

    def _span(self, item: Node) -> tuple[int, int]:
        """The whole lines of a list's item, from its dash."""
        start = self._line_start(node_start(item))
        if start and not self._lines[start : node_start(item)].strip():
            start = self._line_start(start - 1)
        if self._lines[start : node_start(item)].strip() != "-":
            raise self._refusal(item, "this row does not start with a dash", "Give each row a `- ` line of its own.")
        return start, self._lines.index("\n", content_end(item) - 1) + 1

    def _changed_row(self, row: _Row, edits: Sequence[Put | Remove]) -> Splice:
        start, end = self._span(row.node)
        # Without its dash, a row is a YAML document with a map at the top.
        dash = self._lines.index("-", start) - start
        text = YamlSyntax(self._lines[start:end].replace("-", " ", 1)).splice(edits)
        return Splice(start, end, text[:dash] + "-" + text[dash + 1 :])

    def _cuts(self, gone: Sequence[_Row]) -> tuple[list[Splice], bool]:
        """The splices that remove these rows, and whether they leave the top-level list empty."""
        cuts = [Splice(*self._span(row.node), "") for row in gone]
        left = len(self._patches)
        for patch in dict.fromkeys(row.patch for row in gone):
            if sum(row.patch is patch for row in gone) < len(_inserted(patch)):
                continue
            key = entries(patch)["insert"][0]
            if len(entries(patch)) == 1:
                cuts.append(Splice(self._span(patch)[0], self._lines.index("\n", node_end(key)) + 1, ""))
                left -= 1
            else:
                after_colon = self._lines.index(":", node_end(key)) + 1
                cuts.append(Splice(after_colon, after_colon, " []"))
        return cuts, bool(gone) and not left

    def _new_patch(self, name: str, entry: Value, plain: dict[str, Value], edits: Sequence[Put | Remove]) -> str:
        column = (
            node_start(self._root) - self._line_start(node_start(self._root)) if self._root and self._patches else 0
        )
        head = f"{' ' * column}- insert:"
        if earlier := next((e.spelling for e in edits if isinstance(e, Put) and len(e.path) == 2), None):
            shift = " " * max(0, column + 2 - earlier.index("-"))
            text = head + self._eol + re.sub(r"(?m)^(?=.)", shift, earlier)
            with suppress(FormatError):
                if same(lookup(DshSyntax(text).value, (SERVERS, name)), entry):
                    return text
        taken = {_scalar(node, "id") for patch in self._patches for node in _inserted(patch)}
        row_id = f"mcp-{name}"
        while row_id in taken:
            row_id += "-mcp"
        row: dict[str, Value] = {"id": row_id, "name": _CLIENT, "config": {"serverName": name}}
        row = edited(row, [Put(_in_row((key,)), value) for key, value in plain.items()])
        return head + block([row], column + 2, Style(self._eol, 2, 2)) + self._eol

    def _appending(self, added: str) -> list[Splice]:
        root, end = self._root, len(self._lines)
        if not added or root is None:
            return [Splice(end, end, added)]
        if not getattr(root, "flow_style", False):
            closing = re.compile(r"^\.\.\.(?=\s)", re.MULTILINE).search(self._lines, node_start(root))
            end = closing.start() if closing else end
            return [Splice(end, end, added)]
        start = self._line_start(node_start(root))
        if self._lines[start : node_end(root)].replace(" ", "") != "[]":
            raise self._refusal(root, "the list is written in brackets", "Give each item a `- ` line of its own.")
        below = self._lines.index("\n", start) + 1
        return [Splice(start, start, _SET_ASIDE), Splice(below, below, added)]

    def _as_empty_list(self, text: str) -> str:
        """The file must still be a list."""
        restored, count = re.subn(rf"(?m)^{_SET_ASIDE}(?= *\[ *\])", "", text, count=1)
        if count:
            return restored
        closing = re.search(r"(?m)^\.\.\.(?=\s)", text)
        at = closing.start() if closing else len(text)
        return text[:at] + "[]" + self._eol + text[at:]

    def _with_own_ending(self, text: str) -> str:
        return text if self._lines == self.text else text.removesuffix(self._eol)


def _root_list(text: str) -> Node | None:
    return top_level(text, SequenceNode, "list", "Write `- insert:` items there.")


def _in_row(field: KeyPath) -> KeyPath:
    return field if field[0] == "disabled" else ("config", "transport" if field[0] == "type" else field[0], *field[1:])


def _entry(row: Node) -> dict[str, Value]:
    config: dict[str, Value] = read(entries(row)["config"][1])
    entry = {"type" if k == "transport" else k: v for k, v in config.items() if k not in ("type", "disabled")}
    return entry if (disabled := _member(row, "disabled")) is None else {**entry, "disabled": read(disabled)}


def _row_edits(old: Value, new: Value, edits: Sequence[Put | Remove]) -> list[Put | Remove]:
    if not edits or any(len(edit.path) == 2 for edit in edits):
        changed = [Put(_in_row((key,)), item) for key, item in new.items() if not same(item, lookup(old, (key,)))]
        return [*changed, *(Remove(_in_row((key,))) for key in old if key not in new)]
    return [replace(edit, path=_in_row(edit.path[2:])) for edit in edits]


def _other_rows(root: Node | None) -> list[Value]:
    """All that is no server's row, which no edit may change."""
    found: list[Value] = []
    for patch in children(root):
        value = to_value(patch)
        rest = {key: item for key, item in value.items() if key != "insert"} if is_map(value) else value
        found += [rest] if rest else []
        found += [to_value(node) for node in _inserted(patch) if _server_name(node) is None]
    return found


def _server_name(row: Node) -> str | None:
    name = _member(_member(row, "config"), "serverName")
    value = None if name is None else read(name)
    return value if _scalar(row, "name") == _CLIENT and isinstance(value, str) else None


def _inserted(patch: Node) -> list[Node]:
    rows = _member(patch, "insert")
    return children(rows) if isinstance(rows, SequenceNode) else []


def _member(node: Node | None, key: str) -> Node | None:
    return found[1] if isinstance(node, MappingNode) and (found := entries(node).get(key)) else None


def _scalar(node: Node, key: str) -> Value:
    return to_value(found) if isinstance(found := _member(node, key), ScalarNode) else None
