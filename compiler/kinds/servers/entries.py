"""The claims that servers make, and what an entry means to its agent."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import field, replace
from pathlib import Path

from ....schema.diagnostics import Diagnostic, warning
from ....schema.frozen import frozen
from ....schema.references import EnvRef
from ....schema.stored.ownership import Format
from ....schema.values import ABSENT, KeyPath, Value, dotted, flatten, nest
from ....targets.runtime.entries import is_runtime_entry, with_earlier_names
from ....targets.servers.respelling import (
    defeating_keys,
    in_spelling_of,
    is_nested,
    nested_path,
    switched_off,
    unnested,
)
from ....targets.servers.server import ResolvedServer
from ....targets.spec.agent import McpAgent
from ....targets.spec.machine import OperatingSystem
from ...engine.claims import Doc, Entry, Fields, Keys, Leaf, Sense, Terms
from ...engine.observe import Snapshot

SERVER = Terms(
    "servers",
    "server",
    keeping="these values, run `agentform import --only {resource} --prefer {agent} --write`",
    apart="Keep that server in only one of them: remove it from the other, and apply that one first.",
)
TOOL_RULE = replace(SERVER, keeping="this rule, say the same in `policies`")


@frozen
class Target:
    """An agent's file of servers or of rules about their tools, links unresolved, with the claims in it."""

    path: Path
    agent: McpAgent
    format: Format
    claims: list[Entry | Leaf] = field(default_factory=list[Entry | Leaf])
    parked: list[KeyPath] = field(default_factory=list[KeyPath])
    """Entries that are left out only because their servers stand behind the gateway."""

    @property
    def doc(self) -> Doc:
        return Doc(self.path, self.format, self.agent.id)


@frozen
class DeclaredServer:
    """A server of the manifest or of a plugin, and who gets it."""

    server: ResolvedServer
    agents: frozenset[str] | None
    """None for every listed agent."""
    keys: Keys
    """The place in the manifest at which its errors are reported."""
    causes: Mapping[Keys, frozenset[str]] = field(default_factory=dict[Keys, frozenset[str]])
    """For the server's `varying` fields, the references that make them so."""
    with_paths: Callable[[Mapping[str, str | EnvRef]], ResolvedServer] | None = None
    """Gives the server again, with other values for some of `${path.*}`."""


@frozen
class ServerSense(Sense):
    agent: McpAgent
    os: OperatingSystem | None = None
    """Where the entry runs, if its file belongs to one machine."""
    env: Mapping[str, str] | None = None
    """That machine's variables."""

    def respelled(self, fields: Fields, actual: Value) -> Fields:
        fields = dict(with_earlier_names(self.agent, fields, actual, self.env))
        return in_spelling_of(self.agent, fields, actual, self.os)

    def implied(self, field: KeyPath, actual: Value) -> Value:
        return self.agent.mcp.implied.get(field[1:] if is_nested(self.agent, actual) and field[1:] else field, ABSENT)

    def defeating(self, entry: dict[str, Value], fields: Fields) -> list[KeyPath]:
        agent = self.agent
        if not is_nested(agent, entry):
            return defeating_keys(agent, entry, fields)
        keys = defeating_keys(agent, unnested(agent, entry), flatten(unnested(agent, nest(fields))))
        return [nested_path(agent, entry, key) for key in keys]

    def recognised(self, actual: Value, fields: Fields) -> dict[str, Value] | None:
        if not is_runtime_entry(self.agent, actual):
            return None
        dialect = self.agent.mcp.dialect
        ours = {dialect.command, dialect.args, dialect.type_key, *(field[0] for field in fields)}
        return {str(key): item for key, item in actual.items() if key in ours}

    def remarks(self, path: KeyPath, defeating: Sequence[KeyPath], file: Snapshot) -> list[Diagnostic]:
        keys = [path + key for key in defeating] + file.document.overriders(path)
        keys += filter(None, [switched_off(self.agent, file.document.value, path[-1])])
        return [
            warning(
                "defeated",
                f"`{dotted(key)}` keeps {self.agent.id} from running `{path[-1]}` as the manifest says",
                "agentform did not write it, and leaves it. Remove it by hand, or say the same in the manifest.",
                file.locate(key),
            )
            for key in keys
        ]
