"""Asking the person before a call, for a tool whose policy is `ask`."""

import json
from time import monotonic
from weakref import WeakKeyDictionary

from ..core.service import Call, Json, is_object
from ..core.tools import Refused
from ..wire.rpc import RpcError

_MAX_VALUE = 4000
_SECONDS = 15 * 60
_MAX_WAITING = 256


class Question(dict[str, object]):
    """The parameters of our own elicitation. A client in this process tells it from a server's by this type."""


async def obtain_consent(name: str, arguments: object, call: Call) -> None:
    """Raises Refused unless the person accepts. The answer comes only from `ask`, never from the request."""
    question = Question(
        message=f"Allow this call to {_visible(name)}?\n\n{_shown(arguments)}",
        requestedSchema={"type": "object", "properties": {}},
    )
    needs = f"A policy in agentform.yaml requires the user's consent to each call of {name}"
    if not _has_forms(call.client.capabilities):
        raise Refused(
            f"{needs}, and this client cannot ask for it (it lacks form elicitation), so it was not called. "
            "Tell the user, who can run it with `agentform tool call` or change the policy."
        )
    try:
        answer = await call.ask("elicitation/create", question)
    except RpcError as problem:
        raise Refused(f"{needs}, and asking failed, so it was not called: {problem.message[:200]}") from None
    if answer.get("action") != "accept":
        raise Refused(f"The user did not allow this call to {name}, so it was not made. Ask them how to go on.")


def _has_forms(capabilities: Json) -> bool:
    """A client that names no mode has forms."""
    return is_object(modes := capabilities.get("elicitation")) and ("form" in modes or "url" not in modes)


def _shown(arguments: object) -> str:
    """Each is cut by itself, so that a long one cannot push another out of sight."""
    if arguments is None or arguments == {}:
        return "It has no arguments."
    if not is_object(arguments):
        return _value(arguments)
    return "\n".join(f"{_value(key)}: {_value(value)}" for key, value in arguments.items())


def _value(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    rest = len(text) - _MAX_VALUE
    return _visible(text[:_MAX_VALUE]) + (f" … ({rest} more characters are not shown)" if rest > 0 else "")


def _visible(text: str) -> str:
    """Invisible and direction-changing characters could make a call look like another."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


class Continuations:
    """One client's calls that a server has interrupted for input, whose retries need no new consent.

    A `requestState` proves nothing by itself, since a client can write any.
    """

    def __init__(self) -> None:
        self._waiting: list[tuple[object, float]] = []
        self._repeating: WeakKeyDictionary[Call, str] = WeakKeyDictionary()

    def expect_retry(self, tool: str, params: Json, result: Json) -> None:
        subject = tool, params.get("arguments") or None, result.get("requestState")
        self._waiting = [*self._waiting[1 - _MAX_WAITING :], (subject, monotonic() + _SECONDS)]

    def expect_repeat(self, tool: str, call: Call) -> None:
        """The front itself sends a call again, once the user has visited the pages that the server asked for."""
        self._repeating[call] = tool

    def take(self, tool: str, params: Json, call: Call) -> bool:
        """Whether this request continues a call. Each interruption is good for one retry."""
        if self._repeating and self._repeating.pop(call, None) == tool:
            return True
        if "requestState" not in params and "inputResponses" not in params:
            return False
        subject = tool, params.get("arguments") or None, params.get("requestState")
        for position, (expected, deadline) in enumerate(self._waiting):
            if expected == subject and monotonic() < deadline:
                del self._waiting[position]
                return True
        return False
