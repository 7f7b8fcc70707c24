"""What the user has said about what to take, and about whose definition wins."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import field
from fnmatch import fnmatchcase

from ...schema.diagnostics import Diagnostic, Refusal, error, suggestion, warning
from ...schema.frozen import frozen
from ...schema.secrets import quoted_name
from ...targets.agents import AGENTS
from .findings import Definition

MANIFEST = "manifest"
"""What `--prefer` calls the manifest's own definition."""

Resource = tuple[str, str]
"""Kind and name."""


@frozen
class Choices:
    prefer: Sequence[str] = ()
    picks: Mapping[Resource, Definition] = field(default_factory=dict[Resource, Definition])
    """Answers given at a terminal."""
    only: frozenset[Resource] | None = None

    def wants(self, kind: str, name: str) -> bool:
        return self.only is None or self.names(kind, name)

    def names(self, kind: str, name: str) -> bool:
        return self.only is not None and (kind, name) in self.only

    def rank(self, kind: str, name: str, agents: Iterable[str]) -> int:
        """Lower is better. Past the end of `order` if none of them is preferred."""
        order = self._order(kind, name)
        return min((order.index(agent) for agent in agents if agent in order), default=len(order))

    def winner(self, kind: str, name: str, definitions: Sequence[Definition]) -> int | None:
        if (picked := self.picks.get((kind, name))) is not None:
            return next((index for index, each in enumerate(definitions) if _is_picked(each, picked)), None)
        holders = {agent: index for index, each in enumerate(definitions) for agent in each.agents}
        return next((holders[agent] for agent in self.prefer if agent in holders), None)

    def _order(self, kind: str, name: str) -> Sequence[str]:
        return picked.agents if (picked := self.picks.get((kind, name))) else self.prefer


def _is_picked(definition: Definition, picked: Definition) -> bool:
    """Not by its value, in which a variable may have got another name since the question."""
    return (definition.where, definition.agents) == (picked.where, picked.agents)


def absent_agents(prefer: Sequence[str], read: Collection[str]) -> list[Diagnostic]:
    """One command line may serve machines with different agents, so only a name that no agent has is refused."""
    absent = [agent for agent in dict.fromkeys(prefer) if agent != MANIFEST and agent not in read]
    for agent in absent:
        if agent not in AGENTS:
            message = f"--prefer names {quoted_name(agent)}, and there is no such agent"
            raise Refusal(error("unknown-agent", message, suggestion(agent, [*read, MANIFEST])))
    message = f"--prefer names {', '.join(absent)}, of which nothing was read"
    return [warning("absent-agent", message, f"These were read: {', '.join(sorted(read))}.")] if absent else []


def named_resources(words: Sequence[str], by_kind: Mapping[str, Iterable[str]]) -> frozenset[Resource] | None:
    """Each word is `KIND/NAME` or `NAME`, and the name may be a glob."""
    known = {(kind, name) for kind, names in by_kind.items() for name in names}
    chosen: set[Resource] = set()
    for word in words:
        kind, _, name = word.partition("/")
        kind = kind.removesuffix("s")
        if not name or kind not in by_kind:  # The name of a command may hold a slash too.
            kind, name = "", word
        found = {each for each in known if kind in ("", each[0]) and (each[1] == name or fnmatchcase(each[1], name))}
        if not found:
            names = sorted({"/".join(each) if "/" in word else each[1] for each in known})
            remedy = suggestion(word, names) if names else "`agentform import --all` shows what there is."
            message = f"no agent has {quoted_name(word)}"
            raise Refusal(error("unknown-resource", message, remedy))
        if len(exact := sorted(each for each in found if each[1] == name)) > 1:
            message = f"{quoted_name(name)} is both a {' and a '.join(kind for kind, _ in exact)}"
            raise Refusal(error("ambiguous-resource", message, f"Write {' or '.join(map('/'.join, exact))}."))
        chosen |= found
    return frozenset(chosen) if words else None
