"""What the user gives a tool: its arguments, and answers to the questions that its server asks."""

import asyncio
import json
import math
import os
import sys
import threading
from collections import deque
from collections.abc import Iterable
from contextlib import suppress

from ...api.tools.formats import properties_of, required_of, type_name
from ...schema.diagnostics import Refusal, error
from ...schema.values import is_list, is_map
from .terminal import Json, has_terminal, note

_ACTIONS = ("accept", "decline", "cancel")
_QUOTING = """Write one object with double quotes, inside single quotes for the shell: '{"text": "hi"}'."""
_MAX_LINE_BYTES = 65536


def parse_object(text: str | bytes, what: str) -> Json:
    """The error gives a position and never the text, which may hold a secret."""
    try:
        value = json.loads(text, parse_constant=_finite, parse_float=_finite)
    except json.JSONDecodeError as problem:
        message = f"bad JSON in {what} at line {problem.lineno}, column {problem.colno}: {problem.msg}"
        raise Refusal(error("bad-json", message, _QUOTING)) from None
    except (ValueError, RecursionError):
        remedy = "Use UTF-8, finite numbers and moderate nesting."
        raise Refusal(error("bad-json", f"{what} cannot be read as JSON", remedy)) from None
    if not is_map(value):
        raise Refusal(error("bad-json", f"{what} must be a JSON object", _QUOTING))
    return value


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError
    return number


class Answers:
    """Those given by flag, in order; after them the user's own, if there is a terminal."""

    def __init__(self, given: Iterable[str] = (), *, consents: bool = False) -> None:
        self._consents = consents
        self._given: deque[Json] = deque(
            {"action": text} if text in _ACTIONS else {"action": "accept", "content": parse_object(text, "--answer")}
            for text in given
        )
        self._one_at_a_time = asyncio.Lock()

    def notify(self, method: str, params: Json) -> None:
        if method == "notifications/progress":
            done = "/".join(str(params[key]) for key in ("progress", "total") if params.get(key) is not None)
            note((f"progress: {done} {params.get('message') or ''}".rstrip(), "dim"))
        elif method == "notifications/message":
            data = params.get("data")
            note((f"{params.get('level')}: {data if isinstance(data, str) else json.dumps(data)}", "dim"))

    async def consent(self, question: Json) -> Json:
        """For an `ask` policy. `--answer` is for the server's questions, and does not count here."""
        if self._consents:
            return {"action": "accept"}
        if not has_terminal():
            message = "a policy asks before each call of this tool, and there is no terminal to answer on"
            raise Refusal(error("needs-consent", message, "If the call is intended, add --yes."))
        for each in str(question["message"]).splitlines():
            note(each)
        try:
            return await _prompt_for(None)
        except EOFError:
            return {"action": "cancel"}

    async def to(self, question: Json) -> Json:
        schema = question.get("requestedSchema")
        if self._given:
            return _completed(self._given.popleft(), schema)
        if not has_terminal():
            message = f"the server asks a question, and there is no terminal to answer on: {_wording(question)}"
            remedy = f"Run it again with --answer {_example(schema)}, or --answer decline; once for each question."
            raise Refusal(error("unanswered", message, remedy))
        async with self._one_at_a_time:
            note(("The server asks: ", "bold"), _wording(question))
            try:
                return await _prompt_for(schema)
            except EOFError:
                return {"action": "cancel"}


def _wording(question: Json) -> str:
    return " ".join(" ".join(str(question[key]) for key in ("message", "url") if key in question).split())


def _example(schema: object) -> str:
    fields = ", ".join(f"{json.dumps(name)}: <{type_name(each)}>" for name, each in properties_of(schema).items())
    return f"'{{{fields}}}'" if fields else "accept"


def _completed(answer: Json, schema: object) -> Json:
    if answer["action"] != "accept" or schema is None:
        return answer
    defaults = {name: each["default"] for name, each in properties_of(schema).items() if "default" in each}
    content = {**defaults, **answer.get("content", {})}
    if missing := [name for name in properties_of(schema) if name in required_of(schema) and name not in content]:
        raise Refusal(error("unanswered", f"--answer lacks {', '.join(missing)}", f"Give --answer {_example(schema)}."))
    return {**answer, "content": content}


async def _prompt_for(schema: object) -> Json:
    fields = properties_of(schema)
    if not fields:
        note("Accept? [y/N]")
        agreed = (await _typed_line()).lower() in ("y", "yes")
        return _completed({"action": "accept" if agreed else "decline"}, schema)
    content: Json = {}
    for name, field in fields.items():
        hints = [type_name(field), *([f"default {json.dumps(field['default'])}"] if "default" in field else [])]
        while name not in content:
            note((name, "bold"), f" ({', '.join(hints)}) {field.get('description', '')}".rstrip())
            if text := await _typed_line():
                with suppress(ValueError):
                    content[name] = _value_for(field, text)
            elif "default" in field or name not in required_of(schema):
                break
    return _completed({"action": "accept", "content": content}, schema)


def _value_for(field: Json, text: str) -> object:
    """Raises ValueError if the text does not fit, so that the field is asked for again."""
    match field.get("type"):
        case "integer":
            return int(text)
        case "number":
            return int(text) if text.lstrip("-").isdecimal() else _finite(text)
        case "boolean":
            return ("n", "no", "false", "y", "yes", "true").index(text.lower()) >= 3
        case "array":
            return [part.strip() for part in text.split(",")]
        case _:
            if is_list(choices := field.get("enum")) and text not in choices:
                raise ValueError
            return text


async def _typed_line() -> str:
    """Read on a thread that need not be joined, and below `sys.stdin`'s lock, so that Ctrl-C can end the command."""
    loop = asyncio.get_running_loop()
    typed: asyncio.Queue[bytes] = asyncio.Queue()

    def read() -> None:
        data = b""
        with suppress(OSError):
            data = os.read(sys.stdin.fileno(), _MAX_LINE_BYTES)
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(typed.put_nowait, data)

    print("> ", end="", file=sys.stderr, flush=True)
    threading.Thread(target=read, daemon=True).start()
    if not (data := await typed.get()):
        raise EOFError
    return data.decode(sys.stdin.encoding, "replace").strip()
