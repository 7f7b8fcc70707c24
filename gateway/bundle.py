"""The bundle: what `apply` compiles for the runtime. Versioned data, with references in place of secrets."""

import hashlib
import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

BUNDLE_VERSION = 2
"""The newest that this runtime reads. A bundle that holds only what version 1 knew is still written as version 1."""
BUNDLE_FILE = "bundle.json"
LAUNCHERS = ".local/state/agentform/launchers"
"""Below the home, whatever XDG_STATE_HOME says, since tracked entries name it on every machine."""
POINTER_SUFFIX = ".bundle"

Route = Literal["wrap", "gateway"]
Lifecycle = Literal["lazy", "lazy-keep-alive", "eager", "keep-alive"]
Surface = Literal["search", "progressive", "full"]
Era = Literal["legacy", "modern"]

TEMPLATE = re.compile(r"\$\$\{|\$\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\}")
"""In a server's `templates`, `${NAME}` and `${NAME:-default}` are filled in at launch; `$${` is `${`."""
PROJECT_VARIABLE = "AGENTFORM_PROJECT"
"""`${path.project}` in a user's manifest. Unless the agent sets it, it is the folder that the runtime starts in."""
WITNESS_VARIABLE = "AGENTFORM_WITNESS"
"""Under `verify`, a file in which the hook notes each event. Only the scripts of a session's start run then."""
OWN_SERVER = "agentform"

_AGENT_LIMIT = 64
_MIN_ROOM = 16
_DIGEST_LENGTH = 8
_UNSAFE = re.compile(r"[^A-Za-z0-9_-]")

# What version 1 knew. These lists never grow: a field that is not in them is written only where it is not the default.
_FIRST_KEYS = {
    "bundle": "manifest name surface direct_tools catalog_max_age private_variables servers policies guards breakers "
    "search model admin pins home url tokens sessions agents skills",
    "server": "name command url transport headers proxy ca_file oauth args env cwd env_from allow_empty timeout "
    "start_timeout lifecycle idle_timeout backoff protocol debug description guide routes pinned",
    "oauth": "grant client_id client_secret scopes port",
    "policy": "match access auto_approve destructive output limit echo cycle stagnation",
    "skill": "name description text folder agents",
}


class BadBundle(Exception):
    """The message says what is wrong, and what to run."""


@dataclass(frozen=True, kw_only=True, repr=False)
class ServerSpec:
    """How one server is reached, and how long it runs."""

    name: str
    command: str = ""
    url: str | None = None
    """Of a remote server, which has no `command`."""
    transport: Literal["stdio", "http", "sse"] = "stdio"
    headers: dict[str, str] = field(default_factory=dict[str, str])
    proxy: str | None = None
    ca_file: str | None = None
    oauth: dict[str, Any] | None = None
    """Any of `grant` (authorization_code or client_credentials), `client_id`, `client_secret`, `scopes`, `port`."""
    args: list[str] = field(default_factory=list[str])
    env: dict[str, str] = field(default_factory=dict[str, str])
    cwd: str | None = None
    env_from: dict[str, str | list[str]] = field(default_factory=dict[str, str | list[str]])
    """A command for each variable: a line for the system's shell, or a program and its arguments."""
    allow_empty: list[str] = field(default_factory=list[str])
    timeout: float | None = None
    """Seconds for one call, like the other times here."""
    start_timeout: float = 60
    lifecycle: Lifecycle = "lazy"
    idle_timeout: float = 600
    stops_when_idle: bool = False
    """The manifest spells out the defaults of `lifecycle` or `idle_timeout`, which makes them hold when wrapped."""
    backoff: float = 60
    protocol: Era | None = None
    debug: bool = False
    description: str = ""
    guide: str = ""
    routes: dict[str, Route] = field(default_factory=dict[str, Route])
    """The agents that reach it through the runtime. No other may."""
    pinned: dict[str, str] | None = None
    """Each accepted tool's `fingerprint`, by name. None where its tools are not checked."""

    @property
    def launch_key(self) -> str:
        """Equal for two specs that start the same process, so that they can share what is cached about it."""
        settings: list[object] = [self.command, self.args, self.env, self.cwd, self.env_from]
        settings += [self.url, self.transport, self.headers, self.proxy, self.ca_file, self.oauth] if self.url else []
        settings += [self.name] if self.may_log_in else []
        return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:32]

    @property
    def may_log_in(self) -> bool:
        """Then its name stands for an account."""
        return bool(self.url) and "authorization" not in map(str.lower, self.headers)

    @property
    def asks_for_idle_stop(self) -> bool:
        """If not, a wrapped server lives as long as its client, as it would direct."""
        return self.stops_when_idle or self.idle_timeout != ServerSpec.idle_timeout

    @property
    def templates(self) -> tuple[str, ...]:
        """Every string that is filled in at launch."""
        client: list[str] = [(self.oauth or {}).get(key) or "" for key in ("client_id", "client_secret")]
        remote = (self.url or "", *self.headers.values(), self.proxy or "", self.ca_file or "", *client)
        return (self.command, *self.args, *self.env.values(), self.cwd or "", *remote)

    @property
    def references(self) -> set[str]:
        """The variables that it reads from the runtime's own environment."""
        return {
            match[1] for text in self.templates for match in TEMPLATE.finditer(text) if match[1]
        } - self.env_from.keys()


class Rules(NamedTuple):
    """What the policies say about one tool. None leaves a thing to its default."""

    access: Literal["allow", "ask", "deny"] = "allow"
    auto_approve: bool = False
    destructive: bool | None = None
    output: Literal["raw", "json", "toon", "auto"] = "raw"
    limit: dict[str, int] | Literal[False] = False
    """`bytes` and `lines`."""
    echo: dict[str, Any] | bool | None = None
    """False turns this breaker off; a dict overrides some of its settings. So too for the next two."""
    cycle: dict[str, Any] | bool | None = None
    stagnation: dict[str, Any] | bool | None = None
    examples: Sequence[str] = ()
    """Queries that should find the tool."""
    deciders: Mapping[str, int] = MappingProxyType({})
    """For each setting that a policy gave, that policy's place in the list."""


def split_glob(glob: str) -> tuple[str, str]:
    """The server's part and the tool's. A server's name may hold `/`; a tool's should not."""
    server, _, tool = ("*/*" if glob == "*" else glob).rpartition("/")
    return server, tool


def matches(glob: str, name: str) -> bool:
    """A name that itself holds `[` or `?` still matches as written."""
    return glob == name or fnmatchcase(name, glob)


def rules_for(policies: list[dict[str, Any]], server: str, tool: str) -> Rules:
    """For each setting, the last policy that matches and gives it wins."""
    settings: dict[str, Any] = {}
    deciders: dict[str, int] = {}
    for index, policy in enumerate(policies):
        glob = policy["match"]
        if all(map(matches, split_glob(glob), (server, tool))) or ("/" in tool and matches(glob, f"{server}/{tool}")):
            given = {key: value for key, value in policy.items() if key != "match"}
            settings |= given
            deciders |= dict.fromkeys(given, index)
    return Rules(**settings, deciders=deciders)


ECHO = {"repeats": 3, "reset_after": 30.0}
CYCLE = {"window": 10, "action": "block", "reset_after": 300.0}
STAGNATION = {"repeats": 3, "detector": "text", "similarity": 0.88, "reset_after": 300.0}
DEFAULT_BREAKERS: dict[str, dict[str, Any]] = {"echo": ECHO, "cycle": CYCLE, "stagnation": STAGNATION}
REPEAT_KEY = "agentform_repeat"
"""The argument by which a model repeats a call on purpose. No server gets it."""
DEFAULT_LIMIT = {"bytes": 50 * 1024, "lines": 2000}

MODEL = "Xenova/all-MiniLM-L6-v2"
MODEL_FILES = ("tokenizer.json", "onnx/model_quantized.onnx")


@dataclass(frozen=True, kw_only=True, repr=False)
class Bundle:
    """All that the runtime knows of one manifest."""

    manifest: str = ""
    """The manifest's real path. `env_from` commands start in its folder."""
    main_manifest: str = field(default="", compare=False)
    """In a worktree: the manifest that was applied, whose logins it uses."""
    name: str = "agentform"
    """The gateway's entry in the agents' files."""
    surface: Surface = "search"
    direct_tools: list[str] = field(default_factory=list[str])
    """`server/tool` globs that are always listed typed."""
    catalog_max_age: float = 7 * 24 * 3600
    private_variables: list[str] = field(default_factory=list[str])
    """Variables that some server of the manifest references. A child gets only those that it references itself."""
    servers: list[ServerSpec] = field(default_factory=list[ServerSpec])
    """Every enabled server: `agentform tool` also reaches those that the agents start themselves."""
    policies: list[dict[str, Any]] = field(default_factory=list[dict[str, Any]])
    """In order. Each has `match`, and some of the settings of `Rules`."""
    guards: dict[str, str] = field(default_factory=dict[str, str])
    """`credentials` (redact, block or warn) and `injection` (block or warn). One that is off is not here."""
    breakers: dict[str, dict[str, Any]] = field(default_factory=dict[str, dict[str, Any]])
    """Those that are on, each with all its settings, as in DEFAULT_BREAKERS."""
    search: Literal["text", "hybrid"] = "text"
    learn: bool = True
    """Whether a search is ranked by the calls that followed earlier ones."""
    model: str | None = None
    """The folder that holds MODEL_FILES, where something needs embeddings."""
    admin: bool = False
    pins: Literal["off", "warn", "enforce"] = "off"
    home: str = ""
    """Where pins are on: the folder that `${path.home}` stands for in a pinned definition."""
    url: str | None = None
    """Of a shared gateway (`serve --http`). An agent's launch then only relays to it."""
    tokens: str = ""
    """A private folder for OAuth tokens and those of `serve --http`. Every manifest has the same one."""
    sessions: bool = True
    """Whether `serve --http` keeps sessions for `initialize` clients."""
    agents: list[str] = field(default_factory=list[str])
    """The manifest's agents: each gets a token of its own."""
    skills: list[dict[str, Any]] = field(default_factory=list[dict[str, Any]])
    """Served as prompts and by search. Each has `name`, `description`, `text` (its SKILL.md), `folder`, `agents`."""
    relists: dict[str, bool] = field(default_factory=dict[str, bool])
    """On the progressive surface, by agent, where it is known: whether it takes tools that are added later."""
    disabled: list[str] = field(default_factory=list[str])
    """The servers that are turned off, for telling a model that asks for one."""
    hooks: dict[str, Any] | None = None
    """For `hook run`: the `agents`' dialects, `policies` about their own tools, `scripts`, and perhaps `breakers`."""

    def dump(self) -> bytes:
        """An upgrade changes no bundle, and an older runtime asks to be upgraded only where it would miss something."""
        servers = [_written("server", each, ServerSpec(name="")) for each in self.servers]
        value = _written("bundle", self, Bundle()) | {"servers": servers}
        parts = {
            "bundle": [value],
            "server": servers,
            "oauth": [each.oauth or {} for each in self.servers],
            "policy": self.policies,
            "skill": self.skills,
        }
        is_first = all(part.keys() <= set(_FIRST_KEYS[kind].split()) for kind, some in parts.items() for part in some)
        return json.dumps({"version": 1 if is_first else BUNDLE_VERSION, **value}, indent=1).encode() + b"\n"

    def for_worktree(self, manifest: str) -> "Bundle":
        """With its servers in that manifest's folder, where they would run if the agent started them itself."""
        old, new = (json.dumps(os.path.dirname(each))[1:-1] for each in (self.manifest, manifest))
        text = re.sub(rf"{re.escape(old)}(?![\w.-])", lambda _: new, self.dump().decode())
        return replace(
            Bundle.parse(text.encode()), tokens=self.tokens, main_manifest=self.main_manifest or self.manifest
        )

    @classmethod
    def parse(cls, data: bytes) -> "Bundle":
        try:
            value: dict[str, Any] = json.loads(data)
            if (version := value.pop("version")) > BUNDLE_VERSION:
                raise BadBundle(
                    f"The gateway's settings file has format version {version}, which is too new. Upgrade agentform."
                )
            value["servers"] = [ServerSpec(**server) for server in value["servers"]]
            return cls(**value)
        except (ValueError, TypeError, KeyError, AttributeError):
            raise BadBundle(
                "The gateway's settings file is damaged. Run `agentform apply` to write it again."
            ) from None


def _written(kind: str, given: Bundle | ServerSpec, default: Bundle | ServerSpec) -> dict[str, Any]:
    first = _FIRST_KEYS[kind].split()
    return {key: value for key, value in vars(given).items() if key in first or value != getattr(default, key)}


def fingerprint(definition: object) -> str:
    return hashlib.sha256(json.dumps(definition, sort_keys=True).encode()).hexdigest()


def as_template(text: str) -> str:
    """Plain text as a template that means just that text."""
    return text.replace("${", "$${")


def room_beside(entry: str) -> int:
    """How long a name may be, once an agent has put the gateway's entry in front of it."""
    return max(_AGENT_LIMIT - len(f"mcp__{entry}__"), _MIN_ROOM)


def qualified(server: str, name: str, room: int) -> str:
    """`server__name`, or a short form with a digest. It depends on nothing else, so other tools may come and go."""
    plain = f"{server}__{name}"
    splits_one_way = plain.index("__") == len(server) and server != OWN_SERVER
    if splits_one_way and len(plain) <= room and not _UNSAFE.search(plain):
        return plain
    digest = hashlib.sha256(f"{server}\0{name}".encode(errors="surrogatepass")).hexdigest()[:_DIGEST_LENGTH]
    readable = _short_prefix(server, room) + _UNSAFE.sub("_", name)
    return f"{readable[: room - _DIGEST_LENGTH - 1]}_{digest}"


def prefixes(server: str, room: int) -> tuple[str, ...]:
    """How a name of this server can start. This finds the server without asking any for its tools."""
    return (*_long_prefixes(server), _short_prefix(server, room))


def unqualified(server: str, name: str) -> str | None:
    """The server's own name for something that was spelled out in full."""
    return next((name[len(start) :] for start in _long_prefixes(server) if name.startswith(start)), None)


def _long_prefixes(server: str) -> tuple[str, str]:
    return f"{server}__", f"{server}/"


def _short_prefix(server: str, room: int) -> str:
    return _UNSAFE.sub("_", server)[: (room - _DIGEST_LENGTH) // 2] + "__"
