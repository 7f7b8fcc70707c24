"""The manifest's `hooks`."""

from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field, model_validator

from .fields import Duration, Invalid, IsPath, Name, OneOrMore, Section, Some, SourceText, not_blank

Event = Literal[
    "session_start", "prompt", "before_tool", "after_tool", "turn_end", "session_end", "before_compact", "subagent_end"
]
SUBJECTS = ("shell", "read", "edit", "fetch")
LONGEST_HOOK = 590


def _tool(name: str) -> str:
    if name not in SUBJECTS and "/" not in name:
        raise Invalid("names no kind of tool", f"Use {', '.join(SUBJECTS)}, or a server/tool glob such as `github/*`.")
    return name


class Hook(Section):
    """A command that every agent runs at some event. It gets Claude Code's JSON on stdin, and blocks with exit 2."""

    event: Event = Field(description="When it runs.", examples=["before_tool"])
    run: Annotated[SourceText, AfterValidator(not_blank), IsPath(lambda text, _: text.startswith(("./", "../")))] = (
        Field(
            description="A shell line. A script at its start is found from the manifest's folder.",
            examples=["./hooks/guard.sh"],
        )
    )
    tools: OneOrMore[Annotated[Name, AfterValidator(_tool)]] | None = Field(
        None, description="shell, read, edit, fetch, or server/tool globs. Default: every tool."
    )
    timeout: Duration = Field(60.0, description="After this it is stopped, and blocks nothing: 60s.")
    agents: Some[Name] | None = Field(None, description="The agents that run it. Default: all of them.")

    foreign_keys: ClassVar = {"command": "run", "script": "run", "matcher": "tools", "on": "event", "tool": "tools"}

    @model_validator(mode="after")
    def _fits(self) -> "Hook":
        if self.tools and self.event not in ("before_tool", "after_tool"):
            raise Invalid("has `tools`, and its event is not about a tool", "Remove `tools`.")
        if self.timeout > LONGEST_HOOK:
            raise Invalid("has a `timeout` beyond what agents wait", f"Give it at most {LONGEST_HOOK}s.")
        return self
