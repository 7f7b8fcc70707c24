"""The manifest's `policies`, `guards` and `breakers`."""

import re
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field, model_validator

from ..values import Value, is_map
from .fields import SWITCH_WORDS, Duration, Invalid, Name, Section, Some, SourceLine, Switch, ToolGlob, as_list, is_null
from .hooks import SUBJECTS

SIZE = r"([0-9]{1,12}) ?([KkMm]?)i?[Bb]?"


def whole_number(least: int, most: int) -> Callable[[Value], int]:
    def read(value: Value) -> int:
        if not (re.fullmatch(r"[0-9]{1,12}", str(value)) and least <= int(value) <= most):
            raise Invalid(f"must be a whole number from {least} to {most:,}", "Write the number alone.")
        return int(value)

    return read


def _size(value: Value) -> int:
    if not (match := re.fullmatch(SIZE, str(value))) or not int(match[1]):
        raise Invalid("is not a size", "Write a number of bytes, or a size such as 50KiB or 2MiB.")
    return int(match[1]) << {"": 0, "k": 10, "m": 20}[match[2].lower()]


def _fraction(value: Value) -> float:
    if not re.fullmatch(r"0?\.[0-9]+|1(\.0+)?", str(value)) or not float(value):
        raise Invalid("must be above 0 and at most 1", "Write it like 0.88.")
    return float(value)


def off_word(value: Value) -> Value:
    return "off" if SWITCH_WORDS.get(str(value).lower()) is False else value


Repeats = Annotated[int, BeforeValidator(whole_number(2, 1000))]


class Switchable(Section):
    """A section that may also be written as a switch: `true` gives its defaults, and `false` or `off` none of it."""

    enabled: Switch = Field(True, description="false turns it off.")

    @model_validator(mode="before")
    @classmethod
    def _from_switch(cls, data: Any) -> Any:
        if is_map(data) or is_null(data):
            return data
        if str(data).lower() not in SWITCH_WORDS:
            raise Invalid("must be true, false or a map of settings", f"Its keys are: {', '.join(cls.model_fields)}.")
        return {"enabled": data}

    def given_settings(self) -> dict[str, Value] | Literal[False]:
        return self.enabled and self.model_dump(exclude={"enabled"}, exclude_none=True)


class Limit(Switchable):
    """Longer text is cut, and the whole is kept in a private file."""

    bytes: Annotated[int, BeforeValidator(_size)] | None = Field(
        None, description="The most bytes, or a size such as 2MiB. Default: 50KiB."
    )
    lines: Annotated[int, BeforeValidator(whole_number(1, 10**9))] | None = Field(
        None, description="The most lines. Default: 2000."
    )


class Echo(Switchable):
    """Stops a call that repeats the last ones, whose results were the same."""

    repeats: Repeats | None = Field(None, description="The identical call in a row that is stopped: 3.")
    reset_after: Duration | None = Field(None, description="A pause this long resets the count: 30s.")


class Cycle(Switchable):
    """Stops calls that go round in a circle without progress."""

    window: Annotated[int, BeforeValidator(whole_number(4, 200))] | None = Field(
        None, description="How many calls it looks back: 10."
    )
    action: Literal["block", "pause"] | None = Field(
        None, description="pause refuses every call until a person resumes. Default: block."
    )
    reset_after: Duration | None = Field(None, description="Calls older than this are forgotten: 5m.")


class Stagnation(Switchable):
    """Tells the model when its results have stopped changing. It never blocks."""

    repeats: Repeats | None = Field(None, description="The stuck result that gets a notice: 3.")
    detector: Literal["text", "embedding"] | None = Field(None, description="text (the default) or embedding.")
    similarity: Annotated[float, BeforeValidator(_fraction)] | None = Field(
        None, description="For embedding, the cosine from which results count as the same: 0.88."
    )
    reset_after: Duration | None = Field(None, description="Results older than this are forgotten: 5m.")


class Breakers(Switchable):
    """Circuit breakers against loops. Those that are not named are on, with their defaults."""

    echo: Echo | None = Field(None, description="The same call again and again.")
    cycle: Cycle | None = Field(None, description="A, B, A, B and longer periods.")
    stagnation: Stagnation | None = Field(None, description="Different calls with the same outcome.")
    builtin_tools: Switch = Field(False, description="true also watches the agents' own shell, read and edit tools.")

    def each(self) -> dict[str, dict[str, Value] | Literal[False] | None]:
        """By breaker: its given settings, False if it is off, or None if it is not named."""
        named = {"echo": self.echo, "cycle": self.cycle, "stagnation": self.stagnation}
        return {name: self.enabled and (breaker and breaker.given_settings()) for name, breaker in named.items()}


class Guards(Section):
    """Checks on what servers return. They are a safety net, not a boundary."""

    credentials: Annotated[Literal["redact", "block", "warn", "off"], BeforeValidator(off_word)] = Field(
        "redact", description="What to do with keys and tokens in a result."
    )
    injection: Annotated[Literal["block", "warn", "off"], BeforeValidator(off_word)] = Field(
        "warn", description="What to do with text that tries to instruct the model."
    )


class Policy(Section):
    """Settings for the tools that match. For each setting, the last policy that gives it wins."""

    match: ToolGlob | None = Field(None, description="A server/tool glob.", examples=['"github/delete_*"'])
    shell: SourceLine | None = Field(None, description="Instead of `match`: a command, in which `*` is any text.")
    read: SourceLine | None = Field(None, description="Instead of `match`: files to read, as in .gitignore.")
    edit: SourceLine | None = Field(None, description="Instead of `match`: files to change, as in .gitignore.")
    fetch: SourceLine | None = Field(None, description="Instead of `match`: a host, such as *.example.com.")
    agents: Some[Name] | None = Field(None, description="With those four, the agents that it is for. Default: all.")
    accept_gap: Annotated[list[Name], BeforeValidator(as_list)] = Field(
        [], description="With those four, the agents that need not hold to it if they cannot."
    )
    access: Literal["allow", "ask", "deny"] | None = Field(None, description="deny hides and refuses; ask asks you.")
    auto_approve: Switch | None = Field(None, description="true puts the tool on the agent's own list of approvals.")
    destructive: Switch | None = Field(None, description="Overrules the tool's annotations and name.")
    output: Literal["raw", "json", "toon", "auto"] | None = Field(None, description="The form of JSON in a result.")
    limit: Limit | None = Field(None, description="true cuts text at 50 KiB or 2,000 lines.")
    breakers: Breakers | None = Field(None, description="off, or other settings for these tools.")
    examples: Annotated[list[str] | None, BeforeValidator(as_list)] = Field(
        None, description="Queries that should find these tools in a search.", examples=["[report a bug]"]
    )

    foreign_keys: ClassVar = {
        "queries": "examples",
        "bash": "shell",
        "command": "shell",
        "write": "edit",
        "tool": "match",
        "tools": "match",
        "action": "access",
        "deny": "access",
        "allow": "access",
    }

    @model_validator(mode="after")
    def _says_something(self) -> "Policy":
        given = self.model_fields_set
        if len(about := [key for key in ("match", *SUBJECTS) if key in given]) != 1:
            message = f"has both `{about[0]}` and `{about[1]}`" if about else "needs `match`"
            raise Invalid(
                message,
                "Give it one of `match`, `shell`, `read`, `edit` and `fetch`.",
                "invalid-value" if about else "missing-key",
            )
        if given <= {*about, "agents", "accept_gap"}:
            raise Invalid(f"has only `{about[0]}`", "Add a setting, such as `access: deny`.")
        shared, own = {*about, "access", "auto_approve"}, {"agents", "accept_gap"}
        if misplaced := sorted(given & own if self.match else given - shared - own):
            raise Invalid(f"has `{misplaced[0]}`, which does not work with `{about[0]}`", "Remove it.")
        if self.fetch and not re.fullmatch(r"[\w.*-]+", self.fetch):
            raise Invalid("needs a host for `fetch`, with no scheme, port or path", "Write it like *.example.com.")
        if self.shell and re.search(r"&&|[|;<>`]|\$\(", self.shell):
            raise Invalid(
                "has more than one command in `shell`, which nothing matches", "Write a policy for each command."
            )
        return self

    @property
    def subject(self) -> str | None:
        """None for a policy about servers' tools."""
        return next((key for key in SUBJECTS if getattr(self, key) is not None), None)
