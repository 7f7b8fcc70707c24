"""A YAML document as its writer typed it: every scalar as its text, and where each one stands."""

# ruamel hides its annotations from type checkers.
# pyright: reportUnknownMemberType=false, reportUnknownVariableType=false, reportUnknownArgumentType=false

import re

from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from ..manifest.fields import Unquoted
from ..manifest.problems import Keys, Problem, subject
from ..values import Value
from .yaml_nodes import CORE_TAG, entries, to_value

_UNWRITABLE = re.compile(r"[\x00\ud800-\udfff]")
_ESCAPED_PATH = r"(?:[A-Za-z]:(?:\\.*)?|\.\.?)[\x00\x07-\x0d\x1b\x85\xa0\u2028\u2029]."
"""What YAML makes of a Windows path in double quotes when every backslash happens to start a valid escape."""
_TEXT_TAG = CORE_TAG + "str"
_KNOWN_TAGS = {CORE_TAG + kind for kind in ("str", "null", "bool", "int", "float", "merge", "seq", "map")}
_QUOTE = "Put the whole value in quotes."


class Written:
    def __init__(self, root: Node) -> None:
        self._root = root
        self._entries: dict[int, dict[str, tuple[Node, Node]]] = {}
        self.problems: list[Problem] = []
        """Text that YAML accepts but that cannot mean what its writer meant."""
        self.data: Value = self._read(root, ())

    def position(self, keys: Keys, *, on_key: bool = False) -> tuple[int, int]:
        """Line and column of a scalar, or of the key above a list or a map; failing that, of the nearest parent."""
        label = node = self._root
        for key in keys:
            if (child := self._child(node, key)) is None:
                break
            label, node = child
        mark = (node if isinstance(node, ScalarNode) and node.value and not on_key else label).start_mark
        return mark.line + 1, mark.column + 1

    def _child(self, node: Node, key: str | int) -> tuple[Node, Node] | None:
        if isinstance(node, MappingNode):
            return self._entries_of(node).get(str(key))
        items = node.value if isinstance(node, SequenceNode) else []
        # A name finds its item too, since `agents` is a map that may be written as a list.
        found = items[key : key + 1] if isinstance(key, int) else [item for item in items if item.value == key]
        return (found[0], found[0]) if found else None

    def _entries_of(self, mapping: Node) -> dict[str, tuple[Node, Node]]:
        if id(mapping) not in self._entries:
            found = entries(mapping).items()
            self._entries[id(mapping)] = {_UNWRITABLE.sub("\ufffd", name): entry for name, entry in found}
        return self._entries[id(mapping)]

    def _read(self, node: Node, keys: Keys) -> Value:
        if node.tag not in _KNOWN_TAGS:
            self._report(keys, "starts with `!`, which YAML reads as a tag and not as text", _QUOTE)
        if isinstance(node, SequenceNode):
            return [self._read(item, (*keys, index)) for index, item in enumerate(node.value)]
        if isinstance(node, ScalarNode):
            return self._scalar(node, keys)
        data: dict[str, Value] = {}
        for name, (key, value) in self._entries_of(node).items():
            if name != key.value:
                message = f"a key in {subject(keys)} holds a NUL or half of a surrogate pair"
                self.problems.append(Problem((*keys, name), "invalid-name", message, "Remove it.", on_key=True))
            data[name] = self._read(value, (*keys, name))
        return data

    def _scalar(self, node: ScalarNode, keys: Keys) -> str:
        text: str = node.value
        if node.style == '"':
            if re.match(_ESCAPED_PATH, text):
                message = r"looks like a Windows path, but in double quotes `\t`, `\n` and the like are escapes"
                self._report(keys, message, "Use single quotes, or double each backslash.")
                return re.sub(r"[^ -~]", "/", text)
            if _UNWRITABLE.search(text):
                self._report(keys, "holds a NUL or half of a surrogate pair", r"Remove that `\` escape.")
                return _UNWRITABLE.sub("\ufffd", text)
        elif not node.style:
            if node.anchor and not text:
                self._report(keys, "starts with `&`, which YAML reads as an anchor and not as text", _QUOTE)
            elif len(text) > 1 and text[0] in "“‘„" and text[-1] in "”’“":
                message = f"{subject(keys)} stands in curly quotes, which become part of the value"
                self.problems.append(Problem(keys, "curly-quotes", message, "Use straight quotes.", "warning"))
        if node.tag == _TEXT_TAG:
            return text
        unquoted = Unquoted(text)
        unquoted.typed = to_value(node)
        return unquoted

    def _report(self, keys: Keys, message: str, remedy: str) -> None:
        self.problems.append(Problem(keys, "misread-text", f"{subject(keys)} {message}", remedy))
