"""A wrapped server's tools and prompts under the policies, guards and pins, and which names may be called."""

import re
from contextlib import suppress
from typing import TYPE_CHECKING

from ..catalog.catalog import PROMPTS, TOOLS, ListKind
from ..core.policy import Denied, annotated
from ..core.service import BackgroundCall, Call, Json, is_array, is_object
from ..core.tools import Refused, ToolError
from ..upstream.failure import UpstreamError
from ..upstream.fleet import Fleet, Member
from ..wire.rpc import INVALID_PARAMS, RpcError

if TYPE_CHECKING:
    from ..catalog.pins import Departure, Pins


class WrappedLists:
    """Good for one bundle and one version of the server's lists."""

    def __init__(self, fleet: Fleet, server: str) -> None:
        self._fleet, self._server = fleet, server
        self.definitions: dict[str, Json] = {}
        """The tools that the server has listed and a client may see."""
        self._withheld: set[tuple[ListKind, str]] = set()
        self._is_whole = False
        member = fleet.members.get(server)
        self._is_pinned = fleet.pins is not None and member is not None and member.spec.pinned is not None
        self.is_restricted = fleet.policy.restricts(server) or (self._is_pinned and fleet.bundle.pins == "enforce")
        """Whether some of its tools may not simply be called."""
        self._departures: dict[str, Departure] = {}
        self._listed_by: object = None
        self._called_unlisted: set[str] | None = set()

    def page(self, kind: ListKind, result: Json, member: Member) -> Json:
        if not is_array(items := result.get(kind.key)):
            return result
        if kind is TOOLS and self._is_pinned and (pins := self._fleet.pins):
            items = self._under_pins(pins, [item for item in items if is_object(item)], member)
        shown = (self._shown(kind, item, member) if is_object(item) else item for item in items)
        return {**result, kind.key: [item for item in shown if item is not None]}

    async def admit(self, params: Json, member: Member, call: Call) -> None:
        """Raises unless the policy for the tool's name is surely the policy for the tool that the server would run.

        A server may ignore case, strip a prefix or know aliases. No list of such variations is complete, so where a
        policy restricts this server, only the names that it lists are let through.
        """
        restricted = self.is_restricted
        if not (restricted or self._is_pinned) and self._fleet.bundle.guards.get("injection") != "block":
            return
        if not isinstance(name := params.get("name"), str):
            raise RpcError(INVALID_PARAMS, "`name` must be a string.")
        if any(key != fold(key) and fold(key) in ("name", "arguments") for key in params):
            raise RpcError(INVALID_PARAMS, "`name` and `arguments` must be spelled just so, and given once.")
        if self._fleet.policy.denies(self._server, name):
            raise Denied(name, self._server, name)
        if self._is_pinned and (pins := self._fleet.pins):
            await self._list_if_restarted(member, call)
            if pins.enforced and name in self._departures:
                raise pins.refusal(member.spec, name, self._departures[name])
        if name not in self.definitions and (restricted or not self._is_whole):
            await self._list_whole(member, call)
        if (TOOLS, name) in self._withheld:
            raise Refused(f"The guards withhold {name[:128]!r}, so it was not called.", self._server, name)
        if restricted and name not in self.definitions:
            raise ToolError(f"There is no tool named {name[:128]!r}. Give a name exactly as it is listed.")

    async def learn_if_repeated(self, name: str, member: Member, call: Call) -> None:
        """Breakers go by a tool's annotations, which a client that calls without listing has not shown us."""
        if self._called_unlisted is None or self._is_whole or name in self.definitions:
            return
        if name in self._called_unlisted:
            self._called_unlisted = None
            with suppress(RpcError, UpstreamError):
                await self._list_whole(member, call)
        else:
            self._called_unlisted.add(name)

    def admit_prompt(self, params: Json) -> None:
        if (PROMPTS, name := str(params.get("name"))) in self._withheld:
            raise RpcError(INVALID_PARAMS, f"The guards withhold the prompt {name[:128]!r}.")

    async def _list_whole(self, member: Member, call: Call) -> None:
        self.page(TOOLS, {TOOLS.key: await member.upstream.list_all(TOOLS.method, BackgroundCall(call.client))}, member)
        self._is_whole = True

    async def _list_if_restarted(self, member: Member, call: Call) -> None:
        """Another process may have other tools, without a word of it."""
        await member.upstream.connect(call.client)
        if (session := member.upstream.session) is self._listed_by:
            return
        known, departed = bool(self.definitions), dict(self._departures)
        tools = await member.upstream.list_all(TOOLS.method, BackgroundCall(call.client))
        self.definitions.clear()
        self._departures.clear()
        self.page(TOOLS, {TOOLS.key: tools}, member)
        self._listed_by, self._is_whole = session, True
        if known and self._departures != departed:
            self._fleet.broadcast(TOOLS.changed)

    def _under_pins(self, pins: "Pins", tools: list[Json], member: Member) -> list[Json]:
        named = [(str(tool.get("name")), tool) for tool in tools]
        named = [(name, tool) for name, tool in named if not self._fleet.policy.denies(self._server, name)]
        found = pins.departures(member.spec, (tool for _, tool in named), member.upstream.injected)
        pins.tell(member.spec, found)
        for name, _ in named:
            self._departures.pop(name, None)
            self.definitions.pop(name, None)
        self._departures |= found
        if pins.enforced:
            return [tool for name, tool in named if name not in found]
        return [pins.marked(tool, found[name]) if name in found else tool for name, tool in named]

    def _shown(self, kind: ListKind, item: Json, member: Member) -> Json | None:
        name = str(item.get("name"))
        if kind is TOOLS and self._fleet.policy.denies(self._server, name):
            return None
        if (screened := self._fleet.screen.listed(item, member)) is None:
            self._withheld.add((kind, name))
            return None
        self._withheld.discard((kind, name))
        if kind is not TOOLS or item.get("name") != name:
            return screened
        self.definitions[name] = annotated(screened, self._fleet.policy.rules(self._server, name))
        return self.definitions[name]


def fold(word: str) -> str:
    """As the most lenient decoder would read a key or a method. Go's, for one, ignores the case of keys."""
    return re.sub(r"[\W_]", "", word.casefold())
