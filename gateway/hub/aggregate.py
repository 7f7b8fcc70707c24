"""The prompts and resources of all servers, as those of one."""

import re
from contextlib import suppress
from typing import NoReturn

from ..bundle import qualified, room_beside, unqualified
from ..catalog.catalog import PROMPTS, RESOURCES, TEMPLATES, ListKind
from ..catalog.mending import mended
from ..core.service import BackgroundCall, Call, Client, Json, is_object, object_at
from ..core.tools import nearest, some
from ..upstream.failure import UpstreamError
from ..upstream.fleet import Fleet, Member
from ..wire.content import with_blocks
from ..wire.rpc import INVALID_PARAMS, METHOD_NOT_FOUND, RESOURCE_NOT_FOUND, RESOURCE_UPDATED, RpcError
from .directory import Directory
from .listings import Listings

_SCHEME = "agentform://"
"""URIs stay as they are, since results link to them. Only one that another server has first is put under this."""
_MOST_LINKS = 10_000
_LISTS = {kind.method: kind for kind in (PROMPTS, RESOURCES, TEMPLATES)}


class Aggregate:
    def __init__(self, fleet: Fleet, listings: Listings, directory: Directory) -> None:
        self._fleet, self._listings, self._directory = fleet, listings, directory
        self._subscribers: dict[tuple[Member, str], list[tuple[Client, str]]] = {}
        """For a server's URI: each client, with the URI by which it asked."""
        self._prompts: dict[Member, tuple[list[Json], list[Json]]] = {}
        """As listed, and as the guards let them pass."""
        self._givers: dict[str, str] = {}
        """The server behind each URI that a client has been given as it is. That never changes hands."""

    async def request(self, method: str, params: Json, call: Call) -> Json:
        if kind := _LISTS.get(method):
            # Agents list these as they start, which must not start every server.
            await self._listings.fill(filter(_is_awake, self._fleet.members.values()), kind, call.client)
            offered = self._offered(kind)
            if kind is not PROMPTS:
                self._givers |= {ours: each.spec.name for ours, (each, theirs, _) in offered.items() if ours == theirs}
            named = ({"name": ours, **mended(item)} for ours, (_, _, item) in offered.items())
            return {kind.key: list(named)}
        if method == "prompts/get":
            member, name = await self._prompt(_text(params, "name"), call.client)
            return self.with_own_links(member, await self._send(member, method, {**params, "name": name}, call))
        if method == "resources/read":
            return await self._read(params, call)
        if method == "resources/subscribe":
            return await self._subscribe(params, call)
        if method == "resources/unsubscribe":
            for member, uri in self._drop(call.client, _text(params, "uri")):
                await self._send(member, method, {**params, "uri": uri}, call)
            return {}
        if method == "completion/complete":
            return await self._complete(params, call)
        raise RpcError(METHOD_NOT_FOUND, f"Method not found: {method[:128]}")

    def with_own_links(self, member: Member, result: Json) -> Json:
        """Each resource that a result names is from now on read from the server that gave it."""

        def linked(block: Json) -> Json:
            if block.get("type") == "resource_link" and isinstance(uri := block.get("uri"), str):
                return {**block, "uri": self._uri_for(member, uri)}
            if isinstance(uri := object_at(block, "resource").get("uri"), str):
                return {**block, "resource": {**block["resource"], "uri": self._uri_for(member, uri)}}
            return block

        return with_blocks(result, linked)

    def _uri_for(self, member: Member, uri: str) -> str:
        holder, has_room = self._holder(uri), len(self._givers) < _MOST_LINKS or uri in self._givers
        # A client may fetch a web address by itself, so that one is never changed.
        if uri.startswith(("https://", "http://")) or (has_room and holder in (None, (member, uri))):
            if has_room:
                self._givers[uri] = member.spec.name
            return uri
        return f"{_SCHEME}{member.spec.name}/{uri}"

    def updated(self, member: Member, params: Json) -> None:
        """An update may be for a part of what was subscribed to."""
        changed = str(params.get("uri"))
        for (owner, uri), subscribers in self._subscribers.items():
            if owner is member and changed.startswith(uri):
                for client, asked in subscribers:
                    client.notify(RESOURCE_UPDATED, {**params, "uri": asked + changed[len(uri) :]})

    def leave(self, client: Client) -> None:
        self._drop(client, None)

    def reloaded(self) -> None:
        """Subscriptions follow a server whose process was replaced."""
        self._prompts.clear()
        for (member, uri), subscribers in list(self._subscribers.items()):
            if (successor := self._fleet.members.get(member.spec.name)) is not member:
                del self._subscribers[member, uri]
                if successor:
                    self._subscribers[successor, uri] = subscribers
                    self._fleet.spawn(_resubscribe(successor, uri, subscribers[0][0]))

    def _offered(self, kind: ListKind) -> dict[str, tuple[Member, str, Json]]:
        """By our name or URI: the server, its own name or URI, and the item as we list it."""
        offered: dict[str, tuple[Member, str, Json]] = {}
        room = room_beside(self._fleet.bundle.name)
        for server, member in self._fleet.members.items():
            for item in self._items(member, kind):
                ours = theirs = item[kind.identity]
                if kind is PROMPTS:
                    ours = qualified(server, theirs, room)
                elif theirs in offered or self._givers.get(theirs, server) != server:
                    ours = f"{_SCHEME}{server}/{theirs}"
                offered[ours] = member, theirs, {**item, kind.identity: ours}
        return offered

    def _items(self, member: Member, kind: ListKind) -> list[Json]:
        items = self._listings.entry(member).items.get(kind, [])
        if kind is not PROMPTS:
            return items
        if (known := self._prompts.get(member)) is None or known[0] is not items:
            screened = ((each["name"], self._fleet.screen.listed(each, member)) for each in items)
            known = self._prompts[member] = items, [{**each, "name": name} for name, each in screened if each]
        return known[1]

    async def _send(self, member: Member, method: str, params: Json, call: Call) -> Json:
        result = await self._fleet.screen.request(member, method, params, call)
        self._listings.used(member, call.client)
        return result

    async def _prompt(self, name: str, client: Client) -> tuple[Member, str]:
        if name not in self._offered(PROMPTS):
            for member in (owners := self._directory.owners(name)):
                if failure := await self._listings.refresh(member, PROMPTS, client):
                    raise UpstreamError(failure)
            if not owners and "__" not in name:
                await self._listings.fill(self._fleet.members.values(), PROMPTS, client)
        offered = self._offered(PROMPTS)
        for ours, (member, theirs, _) in offered.items():
            if name == ours or unqualified(member.spec.name, name) == theirs:
                return member, theirs
        # As for tools, a bare name will do where only one server has it.
        if len(bare := [each[:2] for each in offered.values() if each[1] == name]) == 1:
            return bare[0]
        hint = f" Did you mean: {some(close)}?" if (close := nearest(name, offered)) else ""
        raise RpcError(INVALID_PARAMS, f"There is no prompt named {name[:128]!r}.{hint}")

    def _holder(self, uri: str) -> tuple[Member, str] | None:
        if giver := self._fleet.members.get(self._givers.get(uri, "")):
            return giver, uri
        templates = self._offered(TEMPLATES)
        if listed := self._offered(RESOURCES).get(uri) or templates.get(uri):
            return listed[:2]
        server, _, theirs = uri.removeprefix(_SCHEME).partition("/")
        if uri.startswith(_SCHEME) and (member := self._fleet.members.get(server)):
            return member, theirs
        best = max(templates, key=lambda template: _likeness(template, uri), default=None)
        return (templates[best][0], uri) if best and _likeness(best, uri) else None

    async def _locate(self, uri: str, client: Client) -> tuple[Member, str] | None:
        for only_awake in (True, False):
            if holder := self._holder(uri):
                return holder
            members = [each for each in self._fleet.members.values() if not only_awake or _is_awake(each)]
            for kind in (RESOURCES, TEMPLATES):
                self._listings.doubt(filter(self._has_resources, members), kind)
                missing = await self._listings.fill(members, kind, client)
                members = [each for each in members if each.spec.name not in missing]
        return self._holder(uri)

    async def _read(self, params: Json, call: Call) -> Json:
        uri = _text(params, "uri")
        if uri in self._givers and self._givers[uri] not in self._fleet.members:
            _not_found(uri)
        if not self._holder(uri):
            # A result's text may name a resource that is in no list; its server is then one that is running.
            answers: dict[str, Json] = {}
            for member in [each for each in self._fleet.members.values() if _is_awake(each)]:
                if self._has_resources(member):
                    with suppress(RpcError, UpstreamError):
                        answer = await self._send(member, "resources/read", params, call)
                        answers[f"{_SCHEME}{member.spec.name}/{uri}"] = answer
            if len(answers) > 1:
                raise RpcError(INVALID_PARAMS, f"Several servers have this resource. Use one of: {some(answers)}.")
            if answers:
                return answers.popitem()[1]
        member, theirs = await self._locate(uri, call.client) or _not_found(uri)
        return await self._send(member, "resources/read", {**params, "uri": theirs}, call)

    def _has_resources(self, member: Member) -> bool:
        return "resources" in object_at(self._listings.entry(member).about, "capabilities")

    async def _subscribe(self, params: Json, call: Call) -> Json:
        uri = _text(params, "uri")
        member, theirs = await self._locate(uri, call.client) or _not_found(uri)
        self._drop(call.client, uri)
        # Noted first, because the first update may come before the reply.
        self._subscribers.setdefault((member, theirs), []).append((call.client, uri))
        try:
            return await self._send(member, "resources/subscribe", {**params, "uri": theirs}, call)
        except BaseException:
            self._drop(call.client, uri)
            raise

    def _drop(self, client: Client, asked: str | None) -> list[tuple[Member, str]]:
        """Returns the subscriptions that nobody wants any more."""
        for subscribers in self._subscribers.values():
            subscribers[:] = [(who, uri) for who, uri in subscribers if who is not client or asked not in (uri, None)]
        unwanted = [key for key, subscribers in self._subscribers.items() if not subscribers]
        for key in unwanted:
            del self._subscribers[key]
        return unwanted

    async def _complete(self, params: Json, call: Call) -> Json:
        if not is_object(reference := params.get("ref")):
            raise RpcError(INVALID_PARAMS, "`ref` must be an object.")
        if reference.get("type") == "ref/prompt":
            key, (member, theirs) = "name", await self._prompt(_text(reference, "name"), call.client)
        else:
            uri = _text(reference, "uri")
            key, (member, theirs) = "uri", await self._locate(uri, call.client) or _not_found(uri)
        try:
            return await self._send(member, "completion/complete", {**params, "ref": {**reference, key: theirs}}, call)
        except RpcError as problem:
            if problem.code != METHOD_NOT_FOUND:
                raise
            return {"completion": {"values": []}}


def _is_awake(member: Member) -> bool:
    return member.existing is not None and member.existing.status().get("state") == "running"


async def _resubscribe(member: Member, uri: str, client: Client) -> None:
    try:
        await member.upstream.request("resources/subscribe", {"uri": uri}, BackgroundCall(client))
    except (RpcError, UpstreamError):
        client.notify("notifications/resources/list_changed")


def _likeness(template: str, uri: str) -> int:
    """How many of a template's literal characters the URI has; 0 unless it has them all, in order."""
    literals = re.split(r"\{[^{}]*\}", template)
    position = 0
    for literal in literals:
        if (position := uri.find(literal, position)) < 0:
            return 0
        position += len(literal)
    return sum(map(len, literals)) if uri.startswith(literals[0]) else 0


def _text(params: Json, key: str) -> str:
    if not isinstance(value := params.get(key), str):
        raise RpcError(INVALID_PARAMS, f"`{key}` must be a string.")
    return value


def _not_found(uri: str) -> NoReturn:
    raise RpcError(RESOURCE_NOT_FOUND, "Resource not found", {"uri": uri})
