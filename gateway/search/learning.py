"""Following each client from its searches to its calls, and keeping the clients of a shared gateway apart."""

import asyncio
import os
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from time import monotonic
from weakref import WeakKeyDictionary

from ..bundle import fingerprint
from ..core.service import Client, Json
from ..core.tools import Tool
from ..upstream.fleet import Fleet
from .lessons import LESSONS_FILE, LIFTED, Lessons, lifted
from .text import MAX_QUERY_LENGTH

Rank = Callable[[list[Tool], str], Awaitable[list[Tool]]]
_SEARCHES, _SECONDS = 4, 600.0
"""A call is put down to one of a client's last searches only."""


@dataclass
class _Search:
    query: str
    shown: dict[tuple[str, str], str]
    """Each tool's name, by its server and that server's name for it."""
    time: float
    called: list[str] = field(default_factory=list[str])
    is_answered: bool = False


class Trail:
    """One client's last searches."""

    def __init__(self, lessons: Lessons) -> None:
        self.lessons = lessons
        self._searches: deque[_Search] = deque(maxlen=_SEARCHES)

    def searched(self, query: str, page: Sequence[Tool]) -> None:
        """A listing, a regex or a look-up by name has an empty `query`: it shows tools, and teaches no words."""
        shown = {(tool.server, tool.definition["name"]): tool.name for tool in page}
        query = query[:MAX_QUERY_LENGTH]
        last = self._searches[-1] if self._searches else None
        if last and last.query == query and not last.is_answered and monotonic() - last.time < _SECONDS:
            shown = self._searches.pop().shown | shown  # Its next page.
        self._searches.append(_Search(query, shown, monotonic()))

    def called(self, server: str, own_name: str) -> list[tuple[str, list[str]]]:
        """What a successful call teaches: each query with its tools.

        It counts for the last search that showed the tool, and for those before it that have led to nothing, since
        the model probably tried other words. Should one of those lead to a call after all, that call replaces this.
        """
        while self._searches and monotonic() - self._searches[0].time > _SECONDS:
            self._searches.popleft()
        key = server, own_name
        searches = [each for each in self._searches if each.query or key in each.shown]
        while searches and key not in searches[-1].shown:
            searches.pop()
        if not searches:
            return []
        name, taught = searches[-1].shown[key], list[tuple[str, list[str]]]()
        for search in searches:
            if key in search.shown and name not in search.called and (search is searches[-1] or not search.called):
                search.called = [name, *search.called][:LIFTED]
                taught.append((search.query, search.called))
            elif not search.is_answered:
                taught.append((search.query, [name]))
            search.is_answered = True
        return [each for each in taught if each[0]]


class Learning:
    """`connection_of` gives an object that lives for as long as the gateway remembers a client."""

    def __init__(
        self, fleet: Fleet, agent: str | None, connection_of: Callable[[Client], object], *, shared: bool
    ) -> None:
        self._fleet, self._agent, self._connection_of, self._shared = fleet, agent, connection_of, shared
        self._trails: WeakKeyDictionary[object, Trail | None] = WeakKeyDictionary()

    async def ranked(self, client: Client, query: str, tools: list[Tool], rank: Rank) -> list[Tool]:
        """`rank` is awaited last, so that its note is still that of this search."""
        trail = self._trail(client)
        likeness = await asyncio.to_thread(trail.lessons.likeness, query) if trail else {}
        found = await rank(tools, query)
        return found if _names(query, found) else lifted(found, tools, likeness)

    def searched(self, client: Client, query: str, page: list[Tool], *, regex: bool) -> None:
        if trail := self._trail(client):
            trail.searched("" if regex or query == "*" or _names(query, page) else query, page)

    async def called(self, client: Client, server: str, params: Json, result: Json) -> None:
        if result.get("isError") or result.get("resultType") == "input_required" or not self._fleet.bundle.learn:
            return
        trail = self._trails.get(self._connection_of(client))
        if trail and (taught := trail.called(server, params["name"])):
            taught = [(self._without_secrets(query), names) for query, names in taught]
            await asyncio.to_thread(trail.lessons.keep, taught)

    def _trail(self, client: Client) -> Trail | None:
        if not self._fleet.bundle.learn:
            return None
        if (connection := self._connection_of(client)) not in self._trails:
            person = self._person(client)
            owner = fingerprint([self._fleet.bundle.manifest, person])[:32]
            self._trails[connection] = Trail(Lessons(self._fleet.cache / LESSONS_FILE, owner)) if person else None
        return self._trails[connection]

    def _person(self, client: Client) -> list[str | None]:
        """Whose lessons these are. Empty for a caller that is known only by its address, which people may share."""
        if not self._shared:
            return ["local"]
        if (caller := getattr(client, "caller", None)) is None:
            return ["session", os.urandom(16).hex()]
        return ["named", self._agent, caller.partition("/")[0]] if isinstance(caller, str) else []

    def _without_secrets(self, query: str) -> str:
        from ..guards.credentials import find_credentials
        from ..guards.injected_secrets import declared_secrets, secrets_of

        members = self._fleet.members.values()
        secrets = [secret for member in members for secret in declared_secrets(member.spec)]
        secrets += [secret for member in members if member.existing for secret in secrets_of(member.existing)]
        for finding in reversed(find_credentials(query, secrets)):
            query = f"{query[: finding.start]}0{query[finding.end :]}"  # A digit, so that what it touches goes too.
        # The guard leaves one that is an ordinary word, to spare a result. Here nothing is lost with it.
        for secret in secrets:
            query = query.replace(secret, "0")
        return query


def _names(query: str, found: list[Tool]) -> bool:
    """Whether the query is the name of the first tool, which nothing may displace."""
    if not found:
        return False
    server, own_name = found[0].server, found[0].definition["name"]
    spellings = found[0].name, own_name, f"{server}__{own_name}", f"{server}/{own_name}"
    return query.strip().casefold() in map(str.casefold, spellings)
