"""`import` as a plan: the manifest, new sources and the record change together, and no agent's file does."""

import shlex
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from ...schema.diagnostics import Diagnostic, warning
from ...schema.frozen import frozen
from ...schema.stored.format import read_bytes
from ...schema.stored.lock import LOCK_NAME
from ...schema.stored.ownership import Ownership
from ...schema.values import is_list
from ...targets.formats.edits import Put
from ..engine.observe import write_obstacles
from ..engine.plan import OwnFile, Plan
from ..importing.choices import Choices, absent_agents, named_resources
from ..importing.findings import Findings
from ..importing.search import Request, Search
from ..kinds.registry import KINDS, kind_named
from ..workspace.host import Options
from .editing.checks import check_edit

_CHEZMOI_TRACES = ("dot_*", "private_dot_*", ".chezmoi*")


@frozen
class Import:
    plan: Plan
    findings: Findings
    creates: bool
    unasked: list[str]
    """The kinds of which the findings only say what there is."""
    agents: list[str]
    """All that the manifest has afterwards."""


def plan_import(options: Options, request: Request) -> Import:
    search = Search(options, request)
    importers = [importer for name in KINDS if (importer := kind_named(name).found(search))]
    source, text, findings = search.source, search.text, search.findings
    findings.diagnostics += absent_agents(request.prefer, search.owners)
    only = named_resources(request.only, {each.kind: each.names() for each in importers})
    asked = {*(request.kinds or ()), *(kind for kind, _ in only or ())}
    unasked = [each.kind for each in importers if not (each.is_usual or each.kind in asked or request.kinds is None)]
    bringing: list[str] = []
    for each in importers:
        if each.kind in unasked:  # A second one says what there is, and this one takes nothing.
            list(type(each)(search).choose(Choices(only=only)))
        else:
            bringing += each.choose(Choices(request.prefer, request.picks, only))

    newcomers = [agent for agent in dict.fromkeys(bringing) if agent not in source.manifest.agents]
    agents = [*source.manifest.agents, *newcomers]
    findings.agents = agents if search.is_new else newcomers
    for agent in newcomers:
        is_listed = is_list(text.document.value.get("agents"))
        text = text.append_items("agents", agent) if is_listed else text.edit([Put(("agents", agent), {})])
    for each in importers:
        text = each.edit(text, newcomers)
    for each in importers:
        text = each.finish(text)
    files = [file for each in importers for file in each.copies()]
    if text.encode() != text.original:
        findings.diagnostics += check_edit(source, text, search.workspace.machine, [file.path for file in files])
        files.append(OwnFile(text.path, None if search.is_new else text.original, text.encode(), None))
        findings.diagnostics += _put_in_place_by_chezmoi(text.path.parent, files)
    findings.diagnostics += search.warnings_for(newcomers)
    plan = _plan(search, [adopted for each in importers if (adopted := each.adopted())], files)
    return Import(plan, findings, search.is_new, unasked, agents)


def _plan(search: Search, adopted: Sequence[Ownership], files: Sequence[OwnFile]) -> Plan:
    workspace = search.workspace
    record, lock = workspace.record, workspace.lock_section
    if adopted or files:
        owns = _joined(workspace.owns, adopted)
        record = record.model_copy(update={**workspace.identity, "profile": search.profile, "owns": owns})
        lock = lock.model_copy(update={"owns": owns.public() if workspace.in_project else Ownership()})
    written = [file.path for file in files if file.before is not None]
    written += [workspace.lock_path] if lock != workspace.lock_section else []
    problems = tuple(problem for path in written for problem in write_obstacles(path))
    return Plan("import", workspace, (), record, lock, problems, own_files=tuple(files))


def _joined(owns: Ownership, adopted: Sequence[Ownership]) -> Ownership:
    files = {file.paths: file for file in owns.files}
    for new in (file for each in adopted for file in each.files):
        old = next((file for file in files.values() if new.paths[0] in file.paths), new)
        entries = {entry.path: entry for entry in (*old.entries, *new.entries)}
        agents = tuple(sorted({*old.agents, *new.agents}))
        files[old.paths] = old.model_copy(update={"entries": _by_key(entries), "agents": agents})
    views = {view.path: view for each in (owns, *adopted) for view in each.views}
    return owns.model_copy(update={"files": _by_key(files), "views": _by_key(views)})


def _by_key(members: Mapping[Any, object]) -> tuple[object, ...]:
    return tuple(members[key] for key in sorted(members))


def _put_in_place_by_chezmoi(folder: Path, files: Sequence[OwnFile]) -> list[Diagnostic]:
    """chezmoi copies every file of its source into the home, unless it is told not to."""
    if (folder / ".chezmoiroot").exists() or not any(True for each in _CHEZMOI_TRACES for _ in folder.glob(each)):
        return []
    ignores = next(folder.glob(".chezmoiignore*"), folder / ".chezmoiignore")
    patterns = (read_bytes(ignores) or b"").decode(errors="replace").split()
    made = {file.path.relative_to(folder).parts[0] for file in files if file.path.is_relative_to(folder)} | {LOCK_NAME}
    if not (names := sorted(name for name in made if not any(fnmatchcase(name, p.strip("/")) for p in patterns))):
        return []
    command = f"printf '\\n%s' {shlex.join(names)} >> {shlex.quote(str(ignores))}"
    message = f"`chezmoi apply` would copy {', '.join(names)} into your home, and `re-add` would then undo later edits"
    return [warning("chezmoi-source", message, f"Run: {command}")]
