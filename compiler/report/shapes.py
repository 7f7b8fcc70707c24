"""The shape of a plan's JSON document. It is public: keys may be added, and none may go or change its meaning."""

from typing import Any, Literal, NotRequired, TypedDict, final

# Not the engine's own, so that a change there cannot pass into the promise unseen, and the views load no engine.
Action = Literal["create", "update", "delete", "adopt", "release", "conflict"]
Cause = Literal["manifest", "drift", "both", "unowned", "undo"]


class DiagnosticReport(TypedDict):
    severity: Literal["error", "warning"]
    code: str
    message: str
    remedy: str
    file: str | None
    line: int | None
    column: int | None


class FieldReport(TypedDict):
    field: list[str]
    action: Literal["add", "change", "remove"]
    cause: Cause
    before: NotRequired[Any]
    after: NotRequired[Any]
    element: NotRequired[bool]
    """The value is one element of the list at `field`."""
    text: NotRequired[bool]
    """The value is a block of text, best compared line by line."""


class EntryReport(TypedDict):
    name: str
    kind: str
    key: list[str]
    action: Action
    cause: Cause
    fields: list[FieldReport]
    theirs: NotRequired[list[list[str]]]
    """Of an entry that goes, the fields that others wrote."""
    line: NotRequired[int | None]


class FileReport(TypedDict):
    path: str
    shown: str
    agents: list[str]
    action: Literal["create", "update", "delete", "none"]
    changes: list[EntryReport]
    diff: NotRequired[str]


class NodeReport(TypedDict):
    name: str
    kind: str
    action: Action
    cause: Cause
    before: dict[str, Any] | None
    after: dict[str, Any] | None
    source: str | None
    differing: list[str]
    moves_to: str | None
    moves_from: str | None
    generated: NotRequired[bool]
    diff: NotRequired[str]


class FolderReport(TypedDict):
    path: str
    shown: str
    agents: list[str]
    changes: list[NodeReport]


class RouteReport(TypedDict):
    server: str
    agent: str
    route: str
    reason: str


class LockReport(TypedDict):
    table: str
    name: str
    before: dict[str, Any] | None
    after: dict[str, Any] | None
    tools: NotRequired[dict[str, list[str]]]


class SkippedReport(TypedDict):
    path: str
    reason: str
    code: str


class UnmanagedReport(TypedDict):
    kind: str
    name: str
    agents: list[str]
    path: str
    shown: str
    line: int | None


class AgentContext(TypedDict):
    agent: str
    before: int | None
    after: int
    unpinned: list[str]


class ContextReport(TypedDict):
    exact: bool
    encoding: str
    agents: list[AgentContext]


class AgentBudget(TypedDict):
    agent: str
    tokens: int


class BudgetReport(TypedDict):
    tokens: int
    exceeded: bool
    agents: list[AgentBudget]
    unpinned: list[str]


class Report(TypedDict):
    version: int
    command: str
    manifest: str
    name: str | None
    scope: str
    profile: str | None
    system: NotRequired[str]
    undoes: int | None
    has_changes: bool
    summary: dict[str, int]
    files: list[FileReport]
    folders: list[FolderReport]
    routes: list[RouteReport]
    bundle: list[EntryReport]
    renews_launcher: bool
    lock: list[LockReport]
    skipped: list[SkippedReport]
    compared: int
    compared_skills: int
    unmanaged: list[UnmanagedReport]
    unmanaged_policy: str
    verdict: str
    diagnostics: list[DiagnosticReport]
    context: NotRequired[ContextReport | None]
    budget: NotRequired[BudgetReport | None]


@final
class Refused(TypedDict):
    diagnostics: list[DiagnosticReport]
