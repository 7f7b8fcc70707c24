"""Questions about a composed YAML tree, for the splicers of maps and of lists."""

from typing import Any, cast

from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from ....schema.loading.yaml_nodes import YamlError, compose
from ..syntax import FormatError
from .layout import node_end, node_start


def top_level(text: str, kind: type[Node], name: str, remedy: str) -> Node | None:
    """The root, which must be of this kind, or None for an empty document."""
    try:
        root = compose(text)
    except YamlError as problem:
        raise FormatError(problem.cause, problem.remedy, problem.line, problem.column) from None
    if isinstance(root, kind):
        return root
    # A lone `---` composes to a null that has no text.
    if root is None or node_start(root) == node_end(root):
        return None
    raise FormatError.at(text, node_start(root), f"the top level is not a {name}", remedy)


def children(node: Node | None) -> list[Node]:
    if isinstance(node, MappingNode):
        return [child for pair in cast(Any, node).value for child in pair]
    return cast(Any, node).value if isinstance(node, SequenceNode) else []


def has_anchor(node: Node) -> bool:
    return getattr(node, "anchor", None) is not None or any(map(has_anchor, children(node)))


def content_end(node: Node) -> int:
    """A block collection's own end lies after the comments that follow it, and so does an empty value's."""
    if isinstance(node, ScalarNode) or getattr(node, "flow_style", False):
        return node_end(node)
    written = [child for child in children(node) if node_start(child) < node_end(child)]
    return content_end(written[-1]) if written else node_start(node) + 1
