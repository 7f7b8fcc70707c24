"""YAML text as ruamel's nodes, which know their place in the text, and those nodes as plain values.

Nodes are built here from the parser's events: ruamel's own composer recurses and sets no bound on aliases.
As with that composer, an alias is the very node that its anchor names.
"""

# ruamel hides its annotations from type checkers.
# pyright: reportUnknownMemberType=false, reportUnknownVariableType=false, reportUnknownArgumentType=false

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, cast

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.parser import Parser
from ruamel.yaml.scanner import Scanner
from ruamel.yaml.tag import Tag

from ..values import Value
from .yaml_errors import YamlError, duplicate_key, error_at, explain

MAX_DEPTH = 100
MAX_ALIAS_VALUES = 500_000
"""How many values all aliases together may stand for. Long text counts as one for every 100 characters."""

CORE_TAG = "tag:yaml.org,2002:"
_TAGS = {kind: Tag(suffix=CORE_TAG + kind) for kind in ("str", "null", "bool", "int", "float", "merge", "seq", "map")}
_PLAIN = re.compile(
    r"(?P<null>~|null|Null|NULL|)"
    r"|(?P<bool>true|True|TRUE|false|False|FALSE)"
    r"|(?P<int>[-+]?[0-9]{1,600}|0o[0-7]{1,600}|0x[0-9a-fA-F]{1,500})"
    r"|(?P<float>[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))"
    r"|(?P<merge><<)"
)
_DIFFERS_BY_VERSION = re.compile(
    r"[\x00-\x09\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029\ufeff]|\r(?!\n)|(?m:^(?:%|\.\.\.))"
    r"|[\s\[{,][?:]|\?[\s,\]}]|:[,\[\]{}]|(?<![^\s:])[|>]"
)
_BLANKS = re.compile(r"[ \t]*")


def compose(text: str) -> Node | None:
    """The one document in `text`, or None if there is none. Marks count from 0, in characters of `text`."""
    yaml: Any = YAML(typ="safe", pure=True)
    yaml.Scanner, yaml.Parser = _Scanner, _Parser
    composer = _Composer()
    try:
        return composer.compose(yaml.parse(text))
    except YamlError:
        raise
    except (YAMLError, ValueError, OverflowError, AssertionError) as problem:
        # The built-in ones come from an escape beyond Unicode and from an unknown %YAML version.
        raise explain(problem, text, composer.position) from None


def compose_quickly(text: str) -> Node | None:
    """For reading only: just the marks' lines and columns are sure to be those of `compose`.

    libyaml is ten times faster, but knows only YAML 1.1. So it gets no text that the versions read differently.
    """
    with suppress(ImportError, YAMLError, YamlError, ValueError):
        from _ruamel_yaml import CParser  # pyright: ignore[reportMissingImports]

        if not _DIFFERS_BY_VERSION.search(text):
            # Event by event, since libyaml takes quadratic time over nesting that the composer refuses.
            return _Composer().compose(map(_without_properties, iter(CParser(text).get_event, None)))
    return compose(text)


def _without_properties(event: Any) -> Any:
    if getattr(event, "anchor", None) or getattr(event, "ctag", None):
        raise ValueError("libyaml spells anchors and tags by the rules of YAML 1.1")
    return event


def is_merge_key(key: Node) -> bool:
    return key.value == "<<" and key.tag == CORE_TAG + "merge"


def entries(mapping: Node) -> dict[str, tuple[Node, Node]]:
    """A map's key and value nodes by the key's text. Its own keys beat merged ones, and earlier merges later ones."""
    found: dict[str, tuple[Node, Node]] = {}
    for key, value in mapping.value:
        if not is_merge_key(key):
            found[key.value] = (key, value)
            continue
        for source in _merged_maps(value):
            for name, entry in entries(source).items():
                found.setdefault(name, entry)
    return found


def to_value(node: Node | None) -> Value:
    """Plain data, typed by YAML 1.2's core schema. Keys are their text, and an unknown tag changes nothing."""
    if node is None:
        return None
    if isinstance(node, MappingNode):
        return {name: to_value(value) for name, (_, value) in entries(node).items()}
    if isinstance(node, SequenceNode):
        return [to_value(item) for item in node.value]
    text: str = node.value
    tag = node.tag or ""
    if tag == CORE_TAG + "str" or (cast(ScalarNode, node).style and not tag.startswith(CORE_TAG)):
        return text
    match _plain_kind(text):
        case "null":
            return None
        case "bool":
            return text[0] in "tT"
        case "int":
            return int(text, 0 if text[1:2] in ("o", "x") else 10)
        case "float":
            return float(text.replace(".", "") if text[-1] in "fFnN" else text)
        case _:
            return text


def _plain_kind(text: str) -> str:
    match = _PLAIN.fullmatch(text)
    return (match and match.lastgroup) or "str"


def _merged_maps(value: Node) -> list[Node]:
    return value.value if isinstance(value, SequenceNode) else [value]


class _Scanner(Scanner):
    _ready_at = -1

    def need_more_tokens(self) -> bool:
        # The parser asks about ten times for each token, and the answer stays until the token is taken.
        if self._ready_at == self.tokens_taken:
            return False
        if super().need_more_tokens():
            return True
        self._ready_at = self.tokens_taken
        return False

    def scan_to_next_token(self) -> None:
        """Also skip the tabs that YAML allows and ruamel does not: all that are not indentation."""
        super().scan_to_next_token()
        reader = self.reader
        while reader.peek() == "\t":
            text, start = reader.buffer, reader.pointer
            end = cast(re.Match[str], _BLANKS.match(text, start)).end()
            indents = text[end] not in "#\r\n\0" and not text[start - reader.column : start].strip(" ")
            if indents and not self.flow_level:
                return
            reader.forward(end - start)
            super().scan_to_next_token()


class _Parser(Parser):
    @cached_property
    def scanner(self) -> Any:  # pyright: ignore[reportIncompatibleMethodOverride]
        return self.loader.scanner


@dataclass(slots=True)
class _Built:
    """A node, with its size and height once aliases are expanded. The rest serves a map while it is open."""

    node: Node
    size: int = 1
    height: int = 0
    key: Node | None = None
    key_lines: dict[str, int] = field(default_factory=dict[str, int])


class _Composer:
    def __init__(self) -> None:
        self.position = 0
        self._root: Node | None = None
        self._open: list[_Built] = []
        self._anchors: dict[str, _Built] = {}
        self._aliased = 0

    def compose(self, stream: Iterable[Any]) -> Node | None:
        for event in stream:
            mark = event.start_mark
            self.position = event.end_mark.index
            kind = type(event)
            if kind is events.ScalarEvent:
                self._add(self._named(event, _scalar(event)), mark)
            elif kind is events.MappingStartEvent or kind is events.SequenceStartEvent:
                self._check_depth(1, mark)
                self._open.append(self._named(event, _collection(event)))
            elif kind is events.MappingEndEvent or kind is events.SequenceEndEvent:
                built = self._open.pop()
                built.node.end_mark = event.end_mark
                self._add(built, built.node.start_mark)
            elif kind is events.AliasEvent:
                self._add(self._alias(event.anchor, mark), mark)
            elif kind is events.DocumentStartEvent and self._root is not None:
                raise error_at(mark, "a second YAML document starts here", "Remove the `---` line: keep one document.")
        return self._root

    def _named(self, event: Any, built: _Built) -> _Built:
        if event.anchor is not None:
            self._anchors[event.anchor] = built
        return built

    def _check_depth(self, height: int, mark: Any) -> None:
        if len(self._open) + height > MAX_DEPTH:
            raise error_at(mark, f"lists and maps are nested more than {MAX_DEPTH} deep", "Nest them less deeply.")

    def _alias(self, name: str, mark: Any) -> _Built:
        built = self._anchors.get(name)
        if built is None:
            raise error_at(
                mark,
                "an unquoted value that starts with `*` is an alias, and no anchor above has this name",
                "Put the value in quotes, or define the anchor with `&` before its first use.",
            )
        if built.node.end_mark is None:
            raise error_at(mark, "a recursive alias refers to the value that holds it", "Write the value out.")
        self._check_depth(built.height, mark)
        self._aliased += built.size
        if self._aliased > MAX_ALIAS_VALUES:
            raise error_at(mark, f"aliases expand to more than {MAX_ALIAS_VALUES:,} values", "Use fewer aliases.")
        return built

    def _add(self, child: _Built, mark: Any) -> None:
        node = child.node
        if not self._open:
            self._root = node
            return
        parent = self._open[-1]
        parent.size += child.size
        parent.height = max(parent.height, child.height + 1)
        if isinstance(parent.node, SequenceNode):
            parent.node.value.append(node)
        elif parent.key is not None:
            if is_merge_key(parent.key) and not all(isinstance(item, MappingNode) for item in _merged_maps(node)):
                raise error_at(mark, "`<<` can merge only maps", "Write `<<: *name` or `<<: [*first, *second]`.")
            parent.node.value.append((parent.key, node))
            parent.key = None
        elif not isinstance(node, ScalarNode):
            raise error_at(mark, "a list or a map stands where a key belongs", "Put text such as `{{x}}` in quotes.")
        elif node.value in parent.key_lines:
            raise duplicate_key(mark, node.value, parent.key_lines[node.value])
        else:
            parent.key = node
            parent.key_lines[node.value] = mark.line + 1


def _scalar(event: Any) -> _Built:
    text: str = event.value
    if event.style == '"' and not text.isascii():
        # JSON writes an emoji as two \u escapes, which ruamel leaves as two halves.
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    tag = event.ctag or _TAGS["str" if event.style else _plain_kind(text)]
    node = ScalarNode(tag, text, event.start_mark, event.end_mark, style=event.style, anchor=event.anchor)
    return _Built(node, size=1 + len(text) // 100)


def _collection(event: Any) -> _Built:
    make, kind = (MappingNode, "map") if isinstance(event, events.MappingStartEvent) else (SequenceNode, "seq")
    node = make(event.ctag or _TAGS[kind], [], event.start_mark, flow_style=event.flow_style, anchor=event.anchor)
    return _Built(node, height=1)
