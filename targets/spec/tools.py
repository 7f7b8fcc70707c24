"""An agent's names for its own tools."""

from collections.abc import Mapping
from dataclasses import field

from ...schema.frozen import frozen


@frozen
class ToolNames:
    own: Mapping[str, str] = field(default_factory=dict[str, str])
    """By the reference agent's name, the tools that do the same, with spaces between. The usual one is first."""
    mcp: str | None = None
    """The name of a server's tool, with `{server}` and `{tool}`."""

    def of(self, reference_name: str) -> list[str]:
        return self.own.get(reference_name, "").split()

    def doing(self, name: str) -> list[str]:
        """The reference agent's tools that this one stands for."""
        return [theirs for theirs, ours in self.own.items() if name in ours.split()]
