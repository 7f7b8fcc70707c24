"""The hub's tools by name: every way that a model may spell one, and what to tell it when none fits."""

import re
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from typing import NoReturn
from weakref import WeakKeyDictionary

from ..bundle import OWN_SERVER, prefixes, qualified, room_beside, unqualified
from ..catalog.catalog import TOOLS, CatalogEntry
from ..core.policy import Denied, annotated
from ..core.service import Client, Json
from ..core.tools import OwnTool, Tool, ToolError, is_destructive, nearest, some
from ..upstream.fleet import Fleet, Member
from .listings import Listings
from .surfaces import CALL, CALL_DESTRUCTIVE, FIND, notice

_SHORTENED = re.compile(r"_[0-9a-f]{8}$")


class Directory:
    def __init__(self, fleet: Fleet, listings: Listings, gather: Callable[[], list[OwnTool]]) -> None:
        self._fleet, self._listings, self._gather = fleet, listings, gather
        self._own: dict[str, Tool] | None = None
        self.functions: dict[str, OwnTool] = {}
        """What runs each of `own`."""
        self._named: WeakKeyDictionary[Member, tuple[list[Json], dict[str, Tool]]] = WeakKeyDictionary()

    def forget(self) -> None:
        """Names depend on the bundle."""
        self._named.clear()
        self._own = None

    @property
    def own(self) -> dict[str, Tool]:
        """The gateway's own functions."""
        if self._own is None:
            self.functions = {f"{OWN_SERVER}__{each.name}": each for each in self._gather()}
            ruled = (each.as_tool(self._fleet.policy.own_rules(each.name)) for each in self.functions.values())
            self._own = {tool.name: tool for tool in ruled if tool.rules.access != "deny"}
        return self._own

    def own_tool(self, name: str) -> Tool | None:
        return self.own.get(name) if name.startswith(f"{OWN_SERVER}__") else None

    def of(self, member: Member) -> dict[str, Tool]:
        """From the catalog as it is, less what is denied or withheld. Every list is made of this. Starts nothing."""
        definitions = self._listings.entry(member).items.get(TOOLS)
        if definitions is None:
            return {}
        if (named := self._named.get(member)) is None or named[0] is not definitions:
            tools = self._offered(member, definitions)
            named = self._named[member] = definitions, {tool.name: tool for tool in tools}
        return named[1]

    def offered_entry(self, member: Member) -> CatalogEntry:
        """Its catalog without the tools that pins withhold, whose names nobody has reviewed."""
        entry, pins = self._listings.entry(member), self._fleet.pins
        if pins and pins.enforced and (departures := self._listings.departures(member)):
            entry = copy(entry)
            entry.items = {**entry.items, TOOLS: [t for t in entry.items[TOOLS] if t["name"] not in departures]}
        return entry

    def pin_notes(self, server: str | None = None) -> dict[str, str]:
        """For each server whose known tools are not as pinned, what follows from that."""
        if (pins := self._fleet.pins) is None:
            return {}
        return {
            name: pins.summary(member.spec, departures)
            for name, member in self._fleet.members.items()
            if server in (None, name) and (departures := self._listings.departures(member))
        }

    def refuse_withheld(self, members: Iterable[Member], name: str) -> None:
        """`name` may be spelled in any way."""
        if (pins := self._fleet.pins) is None or not pins.enforced:
            return
        room = room_beside(self._fleet.bundle.name)
        for member in members:
            server = member.spec.name
            for own_name, departure in self._listings.departures(member).items():
                if own_name in (name, unqualified(server, name)) or qualified(server, own_name, room) == name:
                    raise pins.refusal(member.spec, own_name, departure)

    def known(self) -> list[Tool]:
        return [tool for member in self._fleet.members.values() for tool in self.of(member).values()]

    def member(self, server: str) -> Member:
        if member := self._fleet.members.get(server):
            return member
        if server in self._fleet.bundle.disabled:
            raise ToolError(
                f"The server {server!r} is disabled in agentform.yaml. The user can turn it on with "
                f"`agentform server enable {server}`, and then `agentform apply`."
            )
        close = nearest(server, self._fleet.members)
        hint = f"Did you mean: {some(close)}?" if close else f"The servers are: {some(self._fleet.members)}."
        raise ToolError(f"There is no server named {server[:128]!r}. {notice(self._fleet) or hint}")

    def owners(self, name: str) -> list[Member]:
        """The servers whose prefix the name has."""
        room = room_beside(self._fleet.bundle.name)
        return [member for server, member in self._fleet.members.items() if name.startswith(prefixes(server, room))]

    def exactly(self, name: str, member: Member) -> Tool | None:
        tools = self.of(member)
        if tool := tools.get(name):
            return tool
        own_name = unqualified(member.spec.name, name)
        return next((tool for tool in tools.values() if tool.definition["name"] == own_name), None)

    async def resolve(self, name: str, client: Client) -> Tool:
        member = self._fleet.members.get(name.partition("__")[0])
        if member and self._listings.is_current(member, TOOLS) and (tool := self.of(member).get(name)):
            return tool
        name = name.strip().removeprefix(f"mcp__{self._fleet.bundle.name}__")
        if tool := self.own_tool(name):
            return tool
        if owners := self.owners(name):
            return await self._resolve_among(self._not_denying(owners, name), name, client)
        return await self._resolve_bare(name, client)

    def _offered(self, member: Member, definitions: list[Json]) -> Iterator[Tool]:
        server, room = member.spec.name, room_beside(self._fleet.bundle.name)
        pins, departures = self._fleet.pins, self._listings.departures(member)
        if pins:
            pins.tell(member.spec, departures)
        for given in definitions:
            rules = self._fleet.policy.rules(server, name := given["name"])
            if rules.access != "deny" and (screened := self._fleet.screen.listed(given, member)) is not None:
                if pins and name in departures:
                    if pins.enforced:
                        continue
                    screened = pins.marked(screened, departures[name])
                definition = annotated({**screened, "name": name}, rules)
                destructive = is_destructive(given) if rules.destructive is None else rules.destructive
                yield Tool(qualified(server, name, room), server, definition, destructive, rules)

    def _not_denying(self, owners: list[Member], name: str) -> list[Member]:
        """Raises Denied if that leaves none, before any of them is started."""
        denials = [self._denial(member, name) for member in owners]
        if denials[0] and all(denials):
            raise denials[0]
        return [member for member, denial in zip(owners, denials, strict=True) if denial is None]

    def _denial(self, member: Member, name: str) -> Denied | None:
        server, policy = member.spec.name, self._fleet.policy
        if not policy.restricts(server) or self.exactly(name, member):
            return None
        own_name = unqualified(server, name)
        if _SHORTENED.search(name):
            # Only the catalog tells which tool a shortened name stands for.
            room = room_beside(self._fleet.bundle.name)
            own_name = next((n for n in self._listed(member) if qualified(server, n, room) == name), None)
        return Denied(name, server, own_name) if own_name is not None and policy.denies(server, own_name) else None

    def _listed(self, member: Member) -> list[str]:
        return [each["name"] for each in self._listings.entry(member).items.get(TOOLS, ())]

    async def _resolve_among(self, owners: list[Member], name: str, client: Client) -> Tool:
        failure = None
        for member in owners:
            # A catalog from disk may predate the tool.
            is_settled = self.exactly(name, member) or self._listings.is_confirmed(member, TOOLS)
            if not (is_settled and self._listings.is_current(member, TOOLS)):
                reason = await self._listings.refresh(member, TOOLS, client)
                failure = failure or (None if self.of(member) else reason)
            if tool := self.exactly(name, member):
                return tool
        self._not_denying(owners, name)
        if failure:
            raise ToolError(failure)
        self.refuse_withheld(owners, name)
        theirs = [each for member in owners for each in self.of(member)]
        return self._only_one_called(name) or self._refuse(name, nearest(name, theirs) or theirs, {})

    async def _resolve_bare(self, name: str, client: Client) -> Tool:
        server, separator, rest = name.replace("/", "__", 1).partition("__")
        if name in (FIND, CALL, CALL_DESTRUCTIVE) and not self._only_one_called(name):
            raise ToolError(f"{name} is a tool of the gateway itself. Call it directly, with those arguments.")
        if separator and not any(tool.definition["name"] == name for tool in self.known()):
            if server == OWN_SERVER:
                return self._refuse(name, list(self.own), {})
            try:
                self.member(server)
            except ToolError as problem:
                same = [tool.name for tool in self.known() if tool.definition["name"] == rest]
                raise ToolError(f"{problem} Tools of that name: {some(same)}." if same else str(problem)) from None
        members = self._fleet.members
        denying = [server for server in members if self._fleet.policy.denies(server, name)]
        missing = await self._listings.fill([members[each] for each in members if each not in denying], TOOLS, client)
        if tool := self._only_one_called(name):
            return tool
        self.refuse_withheld(members.values(), name)
        for server, member in members.items():
            if server in denying and (name in self._listed(member) or TOOLS not in self._listings.entry(member).items):
                raise Denied(name, server, name)
        return self._refuse(name, nearest(name, [*(tool.name for tool in self.known()), *self.own]), missing)

    def _only_one_called(self, name: str) -> Tool | None:
        tools = [tool for tool in self.known() if tool.definition["name"] == name]
        if len(tools) > 1:
            raise ToolError(f"Several servers have {name!r}. Use one of: {some(tool.name for tool in tools)}.")
        return tools[0] if tools else None

    def _refuse(self, name: str, close: list[str], missing: dict[str, str]) -> NoReturn:
        sentences = [
            f"There is no tool named {name[:128]!r}.",
            f"Did you mean: {some(close)}?" if close else "",
            notice(self._fleet) or "Search with find_tools.",
            *(f"\nThe tools of {server} are not known: {reason}" for server, reason in list(missing.items())[:5]),
        ]
        raise ToolError(" ".join(filter(None, sentences)))
