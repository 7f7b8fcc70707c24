"""What an import found and decided, as plain data. None of it holds a secret."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

from ...schema.diagnostics import Diagnostic
from ...schema.frozen import frozen
from ...schema.values import Value


@frozen
class Taken:
    """A resource, and the agents that had it."""

    name: str
    agents: list[str]


@frozen
class Export:
    name: str
    agent: str
    server: str
    place: str
    file: str


@frozen
class Definition:
    where: list[str]
    value: Value
    agents: list[str]
    """The words for which `--prefer` chooses this one."""


@frozen
class Difference:
    """A setting of a server, a file of a skill, or a key or line of a prompt."""

    part: str
    values: list[str | None]
    """For each definition. None where it lacks this part."""


def difference(part: str, values: Sequence[Value], shown: Sequence[str | None]) -> Difference:
    """Unequal values that would look alike, as hidden ones do, get a number."""
    pairs = list(dict.fromkeys(zip(shown, map(repr, values), strict=True)))
    cells: list[str | None] = []
    for text, value in zip(shown, map(repr, values), strict=True):
        alike = [each for looks, each in pairs if looks == text]
        cells.append(text if len(alike) == 1 else f"{text} #{alike.index(value) + 1}")
    return Difference(part, cells)


@frozen
class Conflict:
    kind: str
    name: str
    definitions: list[Definition]
    differences: list[Difference]


@frozen
class Settled:
    kind: str
    name: str
    chosen: list[str]
    others: list[str]


@frozen
class LeftAlone:
    kind: str
    name: str
    where: str
    reason: str
    remedy: str = ""
    on_request: bool = False
    """`--only` would take it."""
    is_expected: bool = False
    """Nobody would want it in a manifest, as with an agent's built-in tools."""


@frozen
class ImportedPolicy:
    match: str
    access: str
    agents: list[str]
    also_holds_for: list[str]


@dataclass
class Findings:
    agents: list[str] = field(default_factory=list[str])
    """Those that the manifest gains."""
    taken: dict[str, list[Taken]] = field(default_factory=dict[str, list[Taken]])
    """By kind. Of one that was not asked for, what would be taken."""
    policies: list[ImportedPolicy] = field(default_factory=list[ImportedPolicy])
    export: list[Export] = field(default_factory=list[Export])
    conflicts: list[Conflict] = field(default_factory=list[Conflict])
    """Those that are still open."""
    settled: list[Settled] = field(default_factory=list[Settled])
    sources: dict[str, list[str]] = field(default_factory=dict[str, list[str]])
    """By kind, the folders that stay where they are and become sources."""
    left: list[LeftAlone] = field(default_factory=list[LeftAlone])
    diagnostics: list[Diagnostic] = field(default_factory=list[Diagnostic])

    def as_json(self) -> dict[str, Value]:
        facts = asdict(self)
        facts["sources"] = [folder for folders in self.sources.values() for folder in folders]
        return {"agents": self.agents, **{f"{kind}s": taken for kind, taken in facts.pop("taken").items()}, **facts}
