"""Asking the person before a call, for a tool whose policy is `ask`."""

import json

from ..core.service import Call, Json
from ..core.tools import Refused
from ..wire.rpc import RpcError, is_object

_MAX_VALUE = 4000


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
