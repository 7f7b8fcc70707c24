"""Servers as people paste them: JSON in some agent's dialect, often with a secret in it."""

import re
from collections.abc import Iterable

from .....schema.diagnostics import Refusal, error
from .....schema.secrets import mask_text, mask_value
from .....schema.values import Value, each_text, is_list, is_map
from .....targets.formats.document import Document, decode
from .....targets.formats.syntax import FormatError
from .....targets.servers.reading.secrets import Pasted, labels, qualified_variable, split_secrets

Settings = dict[str, Value]

_OUTER_KEYS = ("mcpServers", "mcp_servers", "context_servers", "mcp", "servers")
_URL_KEYS = ("serverUrl", "httpUrl")
_OUR_KEYS = {**dict.fromkeys(_URL_KEYS, "url"), "environment": "env", "type": "transport"}
_TRANSPORTS = {"local": "stdio", "remote": "http", "streamablehttp": "http"}
_PROSE = ("guide", "description")
_EXAMPLE = 'Give JSON such as {"mcpServers": {"notes": {"command": "notes-mcp"}}}.'


def parse_object(data: bytes) -> Settings:
    """JSON with comments. The outer braces may be missing, as in a fragment that was cut from a file."""
    try:
        text = decode(data)[1]
        if re.match(r'(?:\s|//[^\n]*+|/\*.*?\*/)*+"', text, re.DOTALL):
            text = f"{{{text}\n}}"
        value = Document.parse(text.encode(), "jsonc").value
    except FormatError as problem:
        message = f"stdin is not a JSON object: {mask_text(problem.cause)} (line {problem.line or 1})"
        raise Refusal(error("bad-snippet", message, _EXAMPLE)) from None
    if not value:
        raise Refusal(error("bad-snippet", "stdin holds no settings", _EXAMPLE))
    return value


def parse_snippet(data: bytes, name: str | None) -> dict[str, Settings]:
    """`name` picks one of several servers, or names the only one."""
    value = parse_object(data)
    while outer := next((key for key in _OUTER_KEYS if is_map(value.get(key)) and not _is_server(value[key])), None):
        value = value[outer]
    if _is_server(value):
        if name is None:
            raise Refusal(error("bad-snippet", "the pasted server has no name", "Run `agentform server add NAME`."))
        value = {name: value}
    if not value or not all(map(is_map, value.values())):
        raise Refusal(error("bad-snippet", "stdin holds no server with a `command` or a `url`", _EXAMPLE))
    if name is not None:
        if name not in value and len(value) > 1:
            remedy = "Name one of them, or leave NAME out to add them all."
            raise Refusal(error("bad-snippet", "stdin holds several servers, and none has that name", remedy))
        value = {name: value.get(name, next(iter(value.values())))}
    return {key: in_our_dialect(settings) for key, settings in value.items()}


def in_our_dialect(given: Settings) -> Settings:
    """Keys that have no counterpart stay, for validation to name."""
    settings = {_OUR_KEYS.get(key, key): _with_our_references(item) for key, item in given.items() if key not in _PROSE}
    if isinstance(disabled := settings.get("disabled"), bool):
        del settings["disabled"]
        settings |= {"enabled": False} if disabled else {}
    if is_list(command := settings.get("command")) and command and not settings.get("args"):
        settings |= {"command": command[0], "args": command[1:]}
    if isinstance(transport := settings.get("transport"), str):
        settings["transport"] = _TRANSPORTS.get(re.sub(r"[-_]", "", transport).lower(), transport)
        if settings["transport"] == ("http" if "url" in settings else "stdio"):
            del settings["transport"]
    settings |= {key: given[key] for key in _PROSE if key in given}
    # An empty `agents` means none, while a missing one means all.
    return {key: item for key, item in settings.items() if item not in ([], {}, None) or key == "agents"}


def _is_server(value: Settings) -> bool:
    return any(key in value and not is_map(value[key]) for key in ("command", "url", *_URL_KEYS))


def _with_our_references(value: Value) -> Value:
    return each_text(value, lambda text: re.sub(r"\$?\{env:(\w+)\}", r"${\1}", text))


class SecretRemover:
    """Puts references in the place of secrets. `exports` says, for each new variable, where its value stood."""

    def __init__(self, taken: Iterable[str]) -> None:
        self.exports: dict[str, str] = {}
        self._taken = set(taken)

    def clean(self, server: str, settings: Settings) -> Settings:
        for key in _PROSE:
            if isinstance(text := settings.get(key), str) and any(mask_text(word) != word for word in text.split()):
                message = f"the {key} seems to hold a secret, and would be shown to models"
                raise Refusal(
                    error("literal-secret", message, "Take it out. If it is none, edit the manifest by hand.")
                )
        return {
            key: item if key in (*_PROSE, "allow_empty") else self._clean(item, server, (key,), "")
            for key, item in settings.items()
        }

    def _clean(self, value: Value, server: str, keys: tuple[str, ...], label: str) -> Value:
        if is_map(value):
            if any(mask_text(key) != key for key in value):
                message = f"a name in `{keys[0]}` looks like a secret"
                raise Refusal(error("literal-secret", message, "Give a name, and the secret as its value."))
            # The name of an `env_from` variable says nothing about the command that prints it.
            named = keys[0] != "env_from"
            return {key: self._clean(item, server, (*keys, key), key * named) for key, item in value.items()}
        if is_list(value):
            labelled = zip(value, labels(value, label), strict=True)
            return [self._clean(item, server, keys, flag) for item, flag in labelled]
        if mask_value(value, label) == value:
            return value
        text = re.sub(r"\$\{(\w+):-[^{}]*\}", r"${\1}", str(value))
        if mask_value(text, label) == text:
            self.exports |= dict.fromkeys(re.findall(r"\$\{(\w+):-", value), f"{'.'.join(keys)} of {server}")
            return text
        pieces = split_secrets(text, server, label, is_variable=keys[0] == "env")
        return "".join(
            piece if isinstance(piece, str) else f"${{{self._variable(server, keys, label, piece)}}}"
            for piece in pieces
        )

    def _variable(self, server: str, keys: tuple[str, ...], label: str, secret: Pasted) -> str:
        stem = qualified_variable(server, label) if secret.variable == label else secret.variable
        numbered = (f"{stem}_{number}" for number in range(2, len(self._taken) + 3))
        name = next(each for each in (secret.variable, stem, *numbered) if each not in self._taken)
        self._taken.add(name)
        self.exports[name] = f"{'.'.join(keys)} of {server}"
        return name
