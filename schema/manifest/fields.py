"""The kinds of value that the manifest's models are made of.

YAML would read `1.10` as 1.1 and `no` as false. So the loader hands every scalar over as the text typed, and
each field decides what that text means.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, model_validator

from ..references import BadReference, parse_references
from ..values import Value, is_list, is_map

MAX_SERVER_NAME = 64
MAX_DURATION_DAYS = 24
"""JavaScript timers, which most agents use, overflow soon after this and then fire at once."""
GATEWAY_NAME = "agentform"

ENV_NAME = r"[A-Za-z_][A-Za-z0-9_.()-]*"
HEADER_NAME = r"[A-Za-z0-9!#$%&'*+.^_`|~-]+"
VAR_NAME = r"[A-Za-z_][A-Za-z0-9_-]*"
CONTROL_CHARACTERS = r"\x00-\x1f\x7f-\x9f\u2028\u2029"
SWITCH_WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NUMBER = r"(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)"
DURATION = rf"{_NUMBER}|(?:{_NUMBER} ?(?:ms|s|m|h) ?)+"
_MILLISECONDS = {"ms": 1, "s": 1000, "": 1000, "m": 60_000, "h": 3_600_000}


class Unquoted(str):
    """The text of a scalar that YAML takes for a number, a boolean or null; `typed` is that reading."""

    typed: Value


class Invalid(ValueError):
    """The message goes on from the field's name ("is empty"), and never repeats the value."""

    def __init__(self, message: str, remedy: str, code: str = "invalid-value") -> None:
        super().__init__(message)
        self.remedy = remedy
        self.code = code


def is_null(value: Value) -> bool:
    return value is None or (isinstance(value, Unquoted) and value.typed is None)


class Section(BaseModel):
    """A map with fixed keys. A key with no value counts as not given."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True, defer_build=True)

    foreign_keys: ClassVar[dict[str, str]] = {}
    """Our key for one that people bring from an agent's own file; in lower case, without `_` and `-`."""
    null_as_text: ClassVar[dict[str, tuple[str, ...]]] = {}
    """The spellings of null that are text for a key, as in `cwd: ~`."""

    @classmethod
    def given(cls, data: dict[str, Value]) -> dict[str, Value]:
        return {
            key: value
            for key, value in data.items()
            if not is_null(value) or value in cls.null_as_text.get(key, ()) or key not in cls.model_fields
        }

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: Any) -> Any:
        if is_null(data):
            return dict[str, Value]()
        return cls.given(data) if is_map(data) else data


@dataclass(frozen=True)
class IsPath:
    """Marks a key whose value is a path on this machine, which starts at the folder of the file that gives it."""

    when: Callable[[str, dict[str, Value]], bool] = lambda _text, _section: True
    """For a key that can also hold something else: given its text, and the keys beside it."""


def as_list(value: Value) -> Value:
    return [value] if isinstance(value, str) else value


def check_references(text: str) -> str:
    if "${" in text:
        try:
            parse_references(text)
        except BadReference as problem:
            raise Invalid(f"has a bad reference: {problem}", problem.remedy, "bad-reference") from None
    return text


def not_blank(text: str) -> str:
    if not text.strip():
        raise Invalid("is empty", "Give it a value, or remove it.")
    return text


def _single_line(text: str) -> str:
    if re.search(f"[{CONTROL_CHARACTERS}]", text):
        raise Invalid("holds a line break or another control character", "Write it as plain text on one line.")
    return text


def _header_value(text: str) -> str:
    _single_line(text.replace("\t", " "))
    return text


def _url(text: str) -> str:
    if text.startswith("${"):
        return text
    bare = re.sub(r"\$\{[^}]*\}", "0", text)
    if not re.match(r"(?i)https?://[^/?#:]", bare):
        raise Invalid("is not an http or https URL", "Write it in full, as in https://example.com/mcp.")
    if re.search(r"\s", bare):
        raise Invalid("holds a space", "Remove it, or write it as %20.")
    return text


def _server_name(name: str) -> str:
    if len(name) > MAX_SERVER_NAME:
        raise Invalid(f"is longer than {MAX_SERVER_NAME} characters", "Choose a shorter name.")
    if "__" in name:
        raise Invalid("holds `__`, which separates a server's name from a tool's", "Use `-` or a single `_`.")
    if name == GATEWAY_NAME:
        raise Invalid("is kept for agentform's own gateway", "Choose another name.")
    return name


def gateway_name(name: str) -> str:
    # Agents put it before each tool's name, and cut the whole at 64 characters.
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9-]{0,23}", name):
        raise Invalid("is not valid", "Use up to 24 letters, digits and `-`.")
    return name


def _tool_glob(glob: str) -> str:
    if not re.fullmatch(r"\*|.+/.+", glob):
        raise Invalid("is not of the form server/tool", 'Write it like "github/delete_*", or "github/*" for all.')
    return glob


def _matching(pattern: str, message: str, remedy: str) -> Callable[[str], str]:
    def check(name: str) -> str:
        if not re.fullmatch(pattern, name):
            raise Invalid(message, remedy)
        return name

    return check


def _switch(value: Value) -> bool:
    if (switch := SWITCH_WORDS.get(str(value).lower())) is None:
        raise Invalid("must be true or false", "Write true or false. To depend on a profile or a system, use `when`.")
    return switch


def _seconds(value: Value) -> float:
    number = value.typed if isinstance(value, Unquoted) else value
    if type(number) in (int, float):
        seconds = number
    elif isinstance(value, str) and re.fullmatch(DURATION, value):
        parts = re.findall(rf"({_NUMBER}) ?(ms|s|m|h|)", value)
        seconds = sum(float(amount) * _MILLISECONDS[unit] for amount, unit in parts) / 1000
    else:
        raise Invalid("is not a duration", "Write it like 60s, 1m30s, 500ms or 2h; a bare number is seconds.")
    if not 0.001 <= seconds <= MAX_DURATION_DAYS * 86_400:
        message = f"must be positive: from 1ms to {MAX_DURATION_DAYS} days"
        raise Invalid(message, "Write it like 60s, or remove it to use the agent's default.")
    return float(seconds)


def typed(value: Value) -> Value:
    """The value as YAML 1.2 reads it."""
    if is_map(value):
        return {key: typed(item) for key, item in value.items()}
    if is_list(value):
        return [typed(item) for item in value]
    return value.typed if isinstance(value, Unquoted) else value


def _native_keys(value: Value) -> Value:
    return dict[str, Value]() if is_null(value) else typed(value)


def _some(items: list[Value]) -> list[Value]:
    if not items:
        raise Invalid("is an empty list, which nothing matches", "List at least one, or remove the key.")
    return items


def names_markdown_file(text: str) -> bool:
    return re.fullmatch(r"[^\n]+\.md", text) is not None


def _is_program_path(command: str, server: dict[str, Value]) -> bool:
    """With a `cwd`, a relative command starts there."""
    return command.startswith(("./", "../", ".\\", "..\\")) and is_null(server.get("cwd"))


_Item = TypeVar("_Item")
Some = Annotated[list[_Item], AfterValidator(_some)]
OneOrMore = Annotated[Some[_Item], BeforeValidator(as_list)]

Name = Annotated[str, AfterValidator(not_blank), AfterValidator(_single_line)]
ServerName = Annotated[Name, AfterValidator(_server_name)]
ToolGlob = Annotated[Name, AfterValidator(_tool_glob)]
EnvName = Annotated[
    str,
    AfterValidator(_matching(ENV_NAME, "is not valid", "Write `NAME: value`, with letters, digits and `_` in NAME.")),
]
HeaderName = Annotated[
    str, AfterValidator(_matching(HEADER_NAME, "is not valid", "Write `Name: value`, with no space or colon in Name."))
]
VarName = Annotated[
    str, AfterValidator(_matching(VAR_NAME, "is not valid", "Start with a letter; use letters, digits, `_` and `-`."))
]

SourceText = Annotated[str, AfterValidator(check_references)]
"""A string that keeps its `${...}` references as written."""
SourceLine = Annotated[Name, AfterValidator(check_references)]
PathLine = Annotated[SourceLine, IsPath()]
PlainPath = Annotated[Name, IsPath()]
Command = Annotated[SourceLine, IsPath(_is_program_path)]
TextOrFile = Annotated[str, IsPath(lambda text, _: names_markdown_file(text))]
Repository = Annotated[SourceLine, IsPath(lambda text, _: not re.match(r"[^/]*:", text))]
SourceFolder = Annotated[SourceLine, IsPath(lambda _, source: is_null(source.get("git")))]
HeaderValue = Annotated[SourceText, AfterValidator(_header_value)]
Url = Annotated[SourceLine, AfterValidator(_url)]
Switch = Annotated[bool, BeforeValidator(_switch)]
Duration = Annotated[float, BeforeValidator(_seconds)]
NativeKeys = Annotated[dict[str, Value], BeforeValidator(_native_keys)]
