"""What a manifest may say.

A new key is a field here: the loader and the JSON Schema follow the models.
Rules that span several fields are in `checks.py`.
"""

import re
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from ..values import Value, is_list, is_map
from .agent_options import AgentOptions
from .fields import (
    GATEWAY_NAME,
    Command,
    Duration,
    EnvName,
    HeaderName,
    HeaderValue,
    Invalid,
    Name,
    NativeKeys,
    OneOrMore,
    PathLine,
    Repository,
    Section,
    ServerName,
    Some,
    SourceFolder,
    SourceLine,
    SourceText,
    Switch,
    TextOrFile,
    ToolGlob,
    Url,
    VarName,
    as_list,
    gateway_name,
    is_null,
    not_blank,
)
from .hooks import Hook
from .oauth import OAuth
from .probe import Probe
from .safety import Breakers, Guards, Policy, off_word, whole_number

VERSION = 1
AS_LIST, AS_MAP, AS_TEXT = "[as list]", "[as map]", "[as text]"
"""The forms of a key that takes either. pydantic puts them into an error's path."""
Tokens = Annotated[int, BeforeValidator(whole_number(1, 10_000_000))]


class Budget(Section):
    """The most context that tool definitions may take. `check` fails above it."""

    tokens: Tokens | None = Field(None, description="For each agent, estimated from the tools that the lock pins.")


class Profile(Section):
    """A named variation of the manifest, chosen with --profile."""

    vars: dict[VarName, SourceText] = Field({}, description="Values that override the manifest's `vars`.")


class When(Section):
    """Conditions for a server. All that are given must hold."""

    profile: OneOrMore[Name] | None = Field(None, description="Only under this profile, or one of these.")
    os: OneOrMore[Literal["linux", "macos", "windows"]] | None = Field(
        None, description="Only on this operating system, or one of these."
    )

    foreign_keys: ClassVar = {"platform": "os", "system": "os"}


def _published(text: str) -> str:
    if not re.fullmatch(r"[^@\s]+@\S+", text):
        raise Invalid("is not a name and a version", "Write it as in `io.github.example/notes@1.2.0`.")
    return text


class Server(Section):
    """An MCP server: a `command` to start, or a `url` to connect to."""

    command: Command | None = Field(None, description="The program to start, without its arguments.")
    args: list[SourceText] = Field([], description="The command's arguments, one an item. No shell reads them.")
    env: dict[EnvName, SourceText] = Field(
        {}, description="Environment variables for the command. Give a secret as ${NAME}."
    )
    cwd: PathLine | None = Field(None, description="The folder that the command starts in.")
    url: Url | None = Field(None, description="The http or https address of a remote server.")
    transport: Literal["stdio", "http", "sse"] | None = Field(
        None, description="stdio with `command`; http (the default) or sse with `url`."
    )
    headers: dict[HeaderName, HeaderValue] = Field(
        {}, description="HTTP headers to send to `url`. Give a secret as ${NAME}."
    )
    timeout: Duration | None = Field(
        None, description="The time allowed for one tool call: 60s, 1m30s, 500ms, or a number of seconds."
    )
    enabled: Switch = Field(True, description="false turns the server off in every agent.")
    agents: Some[Name] | None = Field(None, description="The agents that get this server. Default: all of them.")
    when: When | None = Field(None, description="The profiles and operating systems that get this server.")
    extra: dict[str, NativeKeys] = Field({}, description="By agent id, keys to add to that agent's own entry.")

    proxy: Url | None = Field(None, description="A proxy for `url`. Default: HTTPS_PROXY and the like.")
    ca_file: PathLine | None = Field(None, description="A PEM file with the certificates to trust for `url`.")
    oauth: OAuth | None = Field(None, description="OAuth settings for `url`.")
    route: Literal["auto", "direct", "wrap", "gateway"] = Field(
        "auto", description="How agents reach it. auto takes the lightest route that honours every setting."
    )
    env_from: dict[EnvName, Annotated[SourceText, AfterValidator(not_blank)]] = Field(
        {}, description="For each variable, a shell command that prints its value. It runs at each start."
    )
    allow_empty: OneOrMore[EnvName] | None = Field(None, description="Variables that may be unset or empty at launch.")
    lifecycle: Literal["lazy", "lazy-keep-alive", "eager", "keep-alive"] | None = Field(
        None, description="When agentform starts and stops it. Default: lazy."
    )
    idle_timeout: Duration | None = Field(None, description="How long a lazy server stays after its last call: 10m.")
    start_timeout: Duration | None = Field(None, description="The time that it has to start: 60s.")
    backoff: Duration | None = Field(None, description="The pause after a failed start: 60s.")
    protocol: Literal["auto", "legacy", "modern"] = Field(
        "auto", description="Its version of MCP: legacy (`initialize`) or modern (2026-07-28). auto finds out."
    )
    debug: Switch = Field(False, description="true shows its stderr in the agent's log.")
    description: Name | None = Field(None, description="A line on what it is for, which the gateway shows the model.")
    guide: TextOrFile | None = Field(None, description="Markdown, or a .md file, that the gateway serves on request.")

    from_registry: Annotated[Name, AfterValidator(_published)] | None = Field(
        None, description="Its NAME@VERSION in the MCP Registry, by which `outdated` and `upgrade` go."
    )

    null_as_text: ClassVar = {"cwd": ("~",)}
    foreign_keys: ClassVar = {
        "type": "transport",
        "disabled": "enabled",
        "environment": "env",
        "envs": "env",
        "envvars": "env",
        "cmd": "command",
        "arguments": "args",
        "uri": "url",
        "httpurl": "url",
        "serverurl": "url",
        "endpoint": "url",
        "httpheaders": "headers",
        "envhttpheaders": "headers",
        "bearertokenenvvar": "headers",
        "workingdirectory": "cwd",
        "workdir": "cwd",
        "tooltimeoutsec": "timeout",
        "profile": "when",
        "profiles": "when",
        "os": "when",
    }


class Source(Section):
    """A folder on this machine, or in a git repository. A plain string stands for `path`."""

    path: SourceFolder | None = Field(None, description="A folder; with `git`, a folder inside the repository.")
    git: Repository | None = Field(None, description="The URL or path of a git repository.")
    ref: SourceLine | None = Field(None, description="A branch, tag or full commit id. Default: the default branch.")
    agents: Some[Name] | None = Field(None, description="The agents that get this source. Default: all of them.")

    foreign_keys: ClassVar = {
        **dict.fromkeys(("url", "repo", "repository"), "git"),
        **dict.fromkeys(("branch", "tag", "commit", "rev", "version"), "ref"),
        **dict.fromkeys(("dir", "folder", "subdir"), "path"),
    }

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, data: Any) -> Any:
        return {"path": data} if isinstance(data, str) and not is_null(data) else data


class Selection(Section):
    """A choice by name."""

    include: OneOrMore[Name] | None = Field(None, description="Only those whose name matches one of these globs.")
    exclude: Annotated[list[Name], BeforeValidator(as_list)] = Field(
        [], description="None whose name matches one of these globs."
    )


SkillMode = Literal["link", "copy", "gateway"]


class SkillSource(Source, Selection):
    """A skill, a folder of skills, or category folders. A plain string stands for `path`."""

    mode: SkillMode | None = Field(None, description="How agents get this source. Default: the section's `mode`.")


class PromptSource(Source, Selection):
    """A folder of subagents, commands or rules. A plain string stands for `path`."""

    form: Name | None = Field(None, description="The agent in whose form its files are. Default: claude-code.")
    extra: dict[Name, dict[Name, NativeKeys]] = Field(
        {}, description="By name and then by agent id, keys for that agent's header, as in a file's own `extra`."
    )


_Prompts = Annotated[list[PromptSource], BeforeValidator(as_list)]
PROMPT_KINDS = ("subagents", "commands", "rules")


class PluginSource(Source):
    """A plugin, or a marketplace and one of its plugins. A plain string stands for `path`."""

    plugin: Name | None = Field(None, description="Its name in the marketplace that `path` or `git` names.")
    name: ServerName | None = Field(None, description="The namespace of its servers. Default: the plugin's name.")
    hooks: Switch | None = Field(None, description="true lets every agent run its hooks.")


_SkillAgents = Annotated[
    Annotated[dict[Name, Selection], Tag(AS_MAP)] | Annotated[Some[Name], Tag(AS_LIST)],
    Discriminator(lambda value: AS_MAP if is_map(value) else AS_LIST),
]


class Skills(Selection):
    """Where skills come from, and how agents get them."""

    sources: Annotated[list[SkillSource], BeforeValidator(as_list)] = Field(
        [], description="Folders and git repositories that hold skills."
    )
    agents: _SkillAgents | None = Field(
        None, description="The agents that get skills; or by agent id, which skills it gets. Default: all get all."
    )
    mode: SkillMode = Field(
        "link",
        description="link shows edits at once; copy holds them until apply; gateway keeps skills out of the context "
        "until the model looks for one.",
    )
    version_gate: Switch = Field(False, description="true refuses a changed skill whose version was not raised.")
    derived: Annotated[list[Name], BeforeValidator(as_list)] = Field(
        [], description="The agents that also get each skill as a flat command file."
    )
    archive: PathLine | None = Field(None, description="The folder that displaced and removed skills move to.")

    foreign_keys: ClassVar = {"path": "sources", "paths": "sources", "gate": "version_gate"}


class InstructionSource(Section):
    """A Markdown file of instructions. A plain string stands for `path`."""

    path: PathLine = Field(description="The file.")
    agents: Some[Name] | None = Field(None, description="The agents that get its text. Default: all of them.")

    foreign_keys: ClassVar = {"file": "path", "source": "path"}

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, data: Any) -> Any:
        return {"path": data} if isinstance(data, str) and not is_null(data) else data


_Instructions = Annotated[
    Annotated[list[InstructionSource], Tag(AS_LIST)] | Annotated[PathLine, Tag(AS_TEXT)],
    Discriminator(lambda value: AS_TEXT if isinstance(value, str) else AS_LIST),
]


class Gateway(Section):
    """One entry in each agent, behind which all servers stand."""

    name: Annotated[str, AfterValidator(gateway_name)] = Field(GATEWAY_NAME, description="The entry's name.")
    surface: Literal["search", "progressive", "full"] = Field(
        "search", description="search: three tools. progressive: found tools are added. full: every tool is listed."
    )
    direct_tools: Annotated[list[ToolGlob], BeforeValidator(as_list)] = Field(
        [], description="server/tool globs for tools that are always listed."
    )
    catalog_max_age: Duration = Field(7 * 86_400.0, description="How long a cached list of tools is trusted: 168h.")
    search: Literal["text", "hybrid"] = Field("text", description="hybrid also ranks by meaning, with embeddings.")
    learn: Switch = Field(True, description="false stops ranking by the calls that followed earlier searches.")
    pins: Annotated[Literal["off", "warn", "enforce"], BeforeValidator(off_word)] = Field(
        "off", description="enforce withholds a tool that differs from the lock; warn serves it, and says so."
    )
    url: Url | None = Field(None, description="Of a shared gateway (`serve --http`), which all agents then use.")
    token: SourceLine | None = Field(
        None, description="${NAME}: agents reach `url` themselves with this token, and not through a local relay."
    )
    sessions: Switch = Field(True, description="false makes `serve --http` keep no sessions, as replicas need.")
    admin: Switch = Field(False, description="true lets the model edit this manifest's servers, for you to apply.")

    @model_validator(mode="after")
    def _is_shareable(self) -> "Gateway":
        if self.url is not None and "${" in self.url:
            raise Invalid("has a reference in `url`", "Write the address itself; `agentform.local.yaml` can change it.")
        if self.token is not None and (self.url is None or not re.fullmatch(r"\$\{\w+\}", self.token)):
            raise Invalid("needs `url`, and a `token` that is one reference", "Write `token: ${AGENTFORM_TOKEN}`.")
        return self


def _version(value: Value) -> int:
    if str(value) not in (str(VERSION), f"{VERSION}.0"):
        raise Invalid(f"must be {VERSION}", f"Write `version: {VERSION}`.")
    return VERSION


def _agents_by_id(value: Value) -> Value:
    if is_list(value) and all(isinstance(item, str) for item in value):
        value = dict.fromkeys(value)
    if not is_map(value):
        remedy = "Write `agents: [claude-code, codex]`, or for options `agents: {claude-code: , codex: {path: FILE}}`."
        raise Invalid("must be a list of agent ids, or a map from id to options", remedy, "wrong-type")
    if not value:
        raise Invalid("is empty", "List at least one, as in `agents: [claude-code]`.")
    return value


class Manifest(Section):
    """What every coding agent should have."""

    version: Annotated[int, BeforeValidator(_version)] = Field(
        description="The version of the manifest's format.", examples=[VERSION]
    )
    name: Name | None = Field(None, description="Owns what this manifest writes. Default: its folder's name.")
    scope: Literal["user", "project"] = Field(
        "user", description="user writes the agents' configs in your home; project, those beside the manifest."
    )
    agents: Annotated[dict[Name, AgentOptions], BeforeValidator(_agents_by_id)] = Field(
        description="The agents to configure: a list of ids, or a map from id to options.",
        examples=[["claude-code", "codex"]],
    )
    include: Annotated[list[Name], BeforeValidator(as_list)] = Field(
        [], description="Files to merge in before this one, by paths that start at its folder."
    )
    unmanaged: Literal["note", "ignore", "fail"] = Field(
        "note", description="What to do about what the agents have and no manifest owns. fail makes `check` exit 2."
    )
    vars: dict[VarName, SourceText] = Field({}, description="Values that ${var.NAME} stands for.")
    profiles: dict[Name, Profile] = Field({}, description="Variations by name, chosen with --profile.")
    servers: dict[ServerName, Server] = Field({}, description="MCP servers by name.")
    skills: Skills | None = Field(None, description="Skills: their sources, and how agents get them.")
    plugins: Annotated[list[PluginSource], BeforeValidator(as_list)] = Field(
        [], description="Plugins, whose servers, skills, subagents and commands every agent gets."
    )
    instructions: _Instructions | None = Field(
        None, description="A Markdown file for each agent's instruction file, or a list of them."
    )
    subagents: _Prompts = Field([], description="Folders and git repositories that hold subagents.")
    commands: _Prompts = Field([], description="Folders and git repositories that hold slash commands.")
    rules: _Prompts = Field([], description="The same for rules, which `paths` in a header limits to some files.")
    settings: dict[Name, NativeKeys] = Field({}, description="By agent id, keys of its own settings file.")
    hooks: dict[Name, Hook] = Field({}, description="By name, commands that every agent runs at some event.")
    gateway: Gateway | None = Field(None, description="Puts the servers behind one entry; `{}` gives the defaults.")
    launcher: Literal["auto", "path"] = Field(
        "auto",
        description="path has tracked entries start agentform from PATH, so that Windows can share them.",
    )
    policies: list[Policy] = Field(
        [], description="Settings for tools, commands, files and addresses. For each, the last match wins."
    )
    guards: Guards | None = Field(None, description="Checks on results; `{}` gives the defaults.")
    breakers: Breakers | None = Field(None, description="Circuit breakers against loops; `{}` gives the defaults.")
    model: PathLine | None = Field(None, description="A folder with the embedding model, if not the downloaded one.")
    registry: Url | None = Field(None, description="The address of an MCP Registry. Default: the official one.")
    budget: Budget | None = Field(None, description="The most tokens that tool definitions may take in an agent.")
    probe: Probe | None = Field(None, description="The thresholds of `agentform probe`.")

    null_as_text: ClassVar = {
        "name": ("~", "null", "Null", "NULL"),
        **dict.fromkeys(("gateway", "guards", "breakers"), ("",)),
    }
    foreign_keys: ClassVar = {
        "mcpservers": "servers",
        "mcp": "servers",
        "contextservers": "servers",
        "extensions": "servers",
        "variables": "vars",
        "targets": "agents",
        "clients": "agents",
    }

    def needs_gateway(self, agent: str) -> bool:
        """Whether the agent has the gateway's entry even with no server behind it."""
        skills = self.skills
        if self.gateway is not None or skills is None or (is_list(skills.agents) and agent not in skills.agents):
            return self.gateway is not None
        modes = [(each, each.mode or skills.mode) for each in skills.sources]
        sources = (*modes, *((each, skills.mode) for each in self.plugins))
        return any(mode == "gateway" and agent in (each.agents or self.agents) for each, mode in sources)
