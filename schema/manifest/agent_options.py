"""What a manifest may say about one agent: where a known one's file is, or all that declares an unknown one."""

from typing import ClassVar, Literal

from pydantic import Field

from .fields import Name, OneOrMore, PathLine, PlainPath, Section

AGENT_ID = r"[A-Za-z0-9][A-Za-z0-9._-]*"
DECLARING_KEYS = ("dialect", "format", "key", "skills", "instructions")


class AgentOptions(Section):
    """Options for one agent. With `path` and `dialect`, `skills` or `instructions`, they declare a new one."""

    path: PathLine | None = Field(None, description="The agent's config file, if it is not in the usual place.")
    dialect: Name | None = Field(None, description="The id of a known agent that spells a server in the same way.")
    format: Literal["json", "jsonc", "toml", "yaml"] | None = Field(
        None, description="The format of a declared agent's file. Default: by its extension, or else json."
    )
    key: OneOrMore[Name] | None = Field(
        None, description="The key of its map of servers, or the keys that lead there. Default: as in the dialect."
    )
    skills: PlainPath | None = Field(None, description="The folder that a declared agent reads skills from.")
    instructions: PlainPath | None = Field(None, description="The file that a declared agent reads instructions from.")

    null_as_text: ClassVar = {"path": ("~",)}
    foreign_keys: ClassVar = {"file": "path", "config": "path", "configpath": "path", "like": "dialect"}
