"""What is declared about one agent: where it keeps each kind of resource, and how it spells it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Literal, TypeGuard

from ...schema.frozen import frozen
from ...schema.stored.ownership import Format
from ...schema.values import KeyPath, Value
from .asking import Asking
from .dialect import Dialect
from .hooks import Hooks, OwnRules
from .machine import Machine
from .permissions import Permissions
from .prompts import PromptFiles, PromptKind, UserOnly
from .tools import ToolNames


def _nowhere(_: Machine) -> list[Path]:
    return []


@frozen
class ReadingLimit:
    """Where an agent stops reading a file of instructions, and the key in its config that moves that point."""

    bytes: int
    key: str


@frozen
class InstructionFiles:
    """The files of standing instructions that an agent looks for, in its order of precedence."""

    _: KW_ONLY
    user: Callable[[Machine], list[Path]] = _nowhere
    project: tuple[str, ...] = ()
    usual_name: str | None = None
    """Of the file to make where none exists. Default: the first."""
    reads_all: bool = False
    """Otherwise the first that exists hides the rest."""
    follows_imports: bool = False
    """Whether `@path` in such a file pulls in another."""
    project_limit: ReadingLimit | None = None


@frozen
class OtherFiles:
    """Files of other agents from which an agent also takes servers."""

    _: KW_ONLY
    user: Callable[[Machine], list[Path]] = _nowhere
    project: tuple[str, ...] = ()


@frozen
class Evidence:
    """The firmest ground for a declaration: the program itself, its code, its manual, or what others say of it."""

    kind: Literal["run", "source", "docs", "reports"]
    version: str | None = None
    """The one that was run."""


_HEARSAY = Evidence("reports")


@frozen
class Folder:
    user: Callable[[Machine], Path]
    project: str


@frozen
class Mcp:
    """Where an agent keeps its servers, and how it spells them."""

    _: KW_ONLY
    format: Format
    key: KeyPath
    """The map of servers."""
    user_files: Callable[[Machine], list[Path]]
    """Candidates: the first that exists is the one in use, and if none does, the first is made."""
    project_files: tuple[str, ...] = ()
    """The same, relative to the project. Empty if the agent has no project scope."""
    also_reads: OtherFiles = field(default_factory=OtherFiles)
    dialect: Dialect
    implied: Mapping[KeyPath, Value] = field(default_factory=dict[KeyPath, Value])
    """Entry fields whose absence means this value."""
    required: Mapping[str, Value] = field(default_factory=dict[str, Value])
    """Keys without which it refuses the file, each with a value for where the user has given none."""
    excluded_list: KeyPath | None = None
    """A list elsewhere in the file; the servers that it names do not start."""
    allowed_list: KeyPath | None = None
    """A list elsewhere in the file; if it names any servers, only those start."""
    permissions: Permissions = field(default_factory=Permissions)
    profiles: Callable[[Path], dict[str, Path]] = lambda _: {}
    """From the folder of the user's file: the agent's own profiles that build on it, each with its file."""
    per_folder_key: str | None = None
    """A map in the user's file, by folder, of further servers that apply there only."""
    reads_parent_folders: bool = False
    """Whether a project's file counts in the folders below it too, as one in the home would everywhere."""
    relists: bool | None = None
    """Whether its model gets the tools that a server adds during a session. None where that was not seen."""
    result_room: int | None = None
    """The characters of a tool's result above which it was seen to cut that itself."""


@frozen
class SettingsFile:
    """By default, the file with its servers."""

    _: KW_ONLY
    format: Format | None = None
    user: Callable[[Machine], list[Path]] | None = None
    project: tuple[str, ...] | None = None
    imported: tuple[str, ...] = ("*",)
    """Globs of the dotted keys that import takes. An editor's file holds much that is not about its agent."""
    bookkeeping: tuple[str, ...] = ()
    """The same for what the agent writes for itself, which import leaves."""
    consent: tuple[str, ...] = ()
    """The same for what the user has trusted on this machine, which a manifest may not set either."""
    whole_lists: tuple[str, ...] = ()
    """The same for lists whose order or exact content is their meaning, such as a command line."""
    expands: bool = False
    """Whether references to variables work anywhere in it, as they do in its servers."""


@frozen
class OwnPlugins:
    """How to tell that an agent has installed a plugin itself."""

    parts: tuple[str, ...]
    """The kinds that it then takes from the plugin."""
    key: str | None = None
    """In its settings, a map from `PLUGIN@MARKETPLACE` to a switch."""
    folder: Callable[[Machine, str, str], Path] | None = None
    """By plugin and marketplace, a folder that must exist."""
    marketplaces: Callable[[Machine], Path] | None = None
    """A JSON file that gives the `source` of each marketplace that the user has added."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Agent:
    id: str
    title: str
    rank: int = 100
    """Agents are listed by this, and then by id."""
    is_reference: bool = False
    """True of one agent: other tools borrow its formats, and a new manifest lists it when no agent is found."""
    evidence: Evidence = _HEARSAY
    commands: tuple[str, ...] = ()
    """Executables on PATH that show it is installed."""
    traces: Callable[[Machine], list[Path]] = _nowhere
    """Files and folders that show it is installed."""
    is_desktop_app: bool = False
    """It is not started from a shell, and so does not see the shell's variables."""
    mcp: Mcp | None = None
    user_skills: Callable[[Machine], list[Path]] = _nowhere
    """Every folder of skills that it reads, the one to prefer first."""
    project_skills: tuple[str, ...] = ()
    """The same, relative to the project."""
    follows_links: bool = True
    """Whether it loads a skill whose folder is a link."""
    skips_linked_skill_file: bool = False
    """Whether it passes over a SKILL.md that is itself a link."""
    lists_copies_twice: bool = False
    """Whether a skill that has a real copy in two of its folders is offered to the model twice."""
    derived_skills: Folder | None = None
    """Where it reads flat files of commands, which `skills.derived` can fill."""
    former_commands: Callable[[Machine], list[Path]] = _nowhere
    """Where its earlier versions read the user's commands."""
    user_only_skills: UserOnly | None = None
    instructions: InstructionFiles = field(default_factory=InstructionFiles)
    tools: ToolNames = field(default_factory=ToolNames)
    prompts: Mapping[PromptKind, PromptFiles] = field(default_factory=dict[PromptKind, PromptFiles])
    settings: SettingsFile | None = None
    own_plugins: OwnPlugins | None = None
    has_own_tools: bool = True
    """False for one that can neither run commands nor touch files, but through servers."""
    hooks: Hooks | None = None
    own_rules: OwnRules | None = None
    asking: Asking | None = None


class McpAgent(Agent):
    """The type of an agent that `has_mcp`."""

    mcp: Mcp  # pyright: ignore[reportIncompatibleVariableOverride]


def has_mcp(agent: Agent) -> TypeGuard[McpAgent]:
    return agent.mcp is not None


def with_mcp(agents: Iterable[Agent]) -> list[McpAgent]:
    return [agent for agent in agents if has_mcp(agent)]
