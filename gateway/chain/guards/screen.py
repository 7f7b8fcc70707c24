"""Where a server's words meet the guards. Without guards, nothing is imported and nothing changes."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from ...core.service import Call, Json
from ...upstream.failure import UpstreamError
from ...wire.rpc import RpcError

if TYPE_CHECKING:
    from ...upstream.fleet import Member
    from .guards import Guards

_WITH_CONTENT = frozenset(("tools/call", "prompts/get", "resources/read", "tasks/result"))


class Screen:
    def __init__(self, settings: dict[str, str]) -> None:
        self._settings = settings

    def result(self, result: Json, member: "Member | None") -> Json:
        return self._guards.result(result, self._secrets(member)) if self._settings else result

    def error(self, problem: RpcError, member: "Member | None") -> RpcError:
        return self._guards.error(problem, self._secrets(member)) if self._settings else problem

    def text(self, text: str, member: "Member | None") -> str:
        return self._guards.text(text, self._secrets(member)) if self._settings and text else text

    def listed(self, item: Json, member: "Member | None") -> Json | None:
        """None withholds the tool or prompt."""
        return self._guards.listed(item, self._secrets(member)) if self._settings else item

    async def request(self, member: "Member", method: str, params: Json, call: Call) -> Json:
        """Any request but a tool call, which passes the whole chain."""
        try:
            result = await member.upstream.request(method, params, call)
        except RpcError as problem:
            raise self.error(problem, member) from None
        except UpstreamError as problem:
            raise UpstreamError(self.text(problem.message, member)) from None
        return self.result(result, member) if method in _WITH_CONTENT else result

    @cached_property
    def _guards(self) -> "Guards":
        from .guards import Guards

        return Guards(self._settings)

    def _secrets(self, member: "Member | None") -> Sequence[str]:
        return self._guards.secrets_of(member.existing) if member and member.existing else ()
