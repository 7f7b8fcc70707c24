"""`import` as a plan: the manifest, the skills' copies and the record change together, and no agent's file does."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from ...schema.diagnostics import Diagnostic, Location, Refusal, error, refuse_on_errors, warning
from ...schema.frozen import frozen
from ...schema.loading.loader import ManifestSource, load_manifest
from ...schema.secrets import mask_text
from ...schema.stored.format import read_bytes
from ...schema.stored.lock import LOCK_NAME
from ...schema.stored.ownership import OwnedView, Ownership
from ...targets.servers.server import Scope
from ...targets.spec.machine import Machine
from ..editing.manifest_text import ManifestText
from ..engine.observe import write_obstacles
from ..engine.plan import OwnFile, Plan
from ..importing.choices import Choices, Resource, absent_agents, named_resources
from ..importing.draft import load_draft, manifest_place, new_manifest, with_agents
from ..importing.findings import Definition, Findings, LeftAlone
from ..kinds.servers.importing.adoption import with_adopted
from ..kinds.servers.importing.candidates import Candidate, Reader
from ..kinds.servers.importing.elsewhere import Elsewhere, is_mcptoon_file, mcptoon_file, project_files_here
from ..kinds.servers.importing.rules import import_rules
from ..kinds.servers.importing.servers import ServerImport
from ..kinds.servers.importing.sources import AgentFile, agent_by_shape, read_agents
from ..kinds.skills.importing.originals import skill_places
from ..kinds.skills.importing.skills import SkillImport
from ..workspace.host import Options, this_machine
from ..workspace.workspace import Workspace, choose_profile, open_draft
from .editing.checks import check_edit
from .editing.starter import installed_agents

_CHEZMOI_TRACES = ("dot_*", "private_dot_*", ".chezmoi*")


@frozen
class Request:
    file: Path | None
    agents: Sequence[str]
    scope: Scope | None
    skills: bool
    prefer: Sequence[str] = ()
    only: Sequence[str] = ()
    picks: Mapping[Resource, Definition] = field(default_factory=dict[Resource, Definition])


@frozen
class Import:
    plan: Plan
    findings: Findings
    creates: bool
    takes_skills: bool
    agents: list[str]
    """All that the manifest has afterwards."""


def plan_import(options: Options, request: Request) -> Import:
    machine = this_machine(options.home)
    path = manifest_place(options.manifest, machine, request.scope)
    existing = _existing(path, request.scope)
    scope = existing.manifest.scope if existing else request.scope or "user"
    agents = _agents(request, machine, existing, path, scope, search_path=options.home is None)
    text = ManifestText.read(path) if existing else new_manifest(path, scope, agents)
    source = existing or load_draft(text)
    workspace = open_draft(source, machine)
    profile = choose_profile(source, options.profile, workspace.record.profile)

    findings = Findings()
    if request.file is not None and is_mcptoon_file(request.file):
        files = [mcptoon_file(request.file, str(request.file))]
    else:
        files = read_agents(source, workspace, agents, request.file, findings)
    if not files:
        raise Refusal(*findings.diagnostics, error("no-agent", "no agent's file could be read", "Mend one of them."))
    if existing is None:
        findings.agents = agents if files[0].tool else [file.agent.id for file in files]
        source = load_draft(text := new_manifest(path, scope, findings.agents))
    strays = Elsewhere(workspace, files, request.agents, findings).files() if request.file is None else []
    readers = [file.agent for file in files] if request.file is None else []
    places = skill_places(workspace, readers)
    findings.diagnostics += absent_agents(
        request.prefer, {*agents, *(file.owner for file in (*files, *(f for f, _ in strays)))}
    )
    there = {("server", name) for file in (*files, *(file for file, _ in strays)) for name in file.entries}
    only = named_resources(request.only, there | {("skill", each.folder.name) for each in places})
    choices = Choices(request.prefer, request.picks, only)

    servers = ServerImport(Reader(source, workspace, profile, findings), choices)
    servers.run([*files, *_requested(strays, files, source, choices, findings)])
    takes_skills = request.skills or any(kind == "skill" for kind, _ in only or ())
    skills = SkillImport(source, workspace, profile, findings, choices if takes_skills else Choices(only=only))
    skills.find(readers, places)
    if not takes_skills:
        skills.chosen.clear()
    if request.scope is None and request.file is None and only is None:
        findings.left += project_files_here(workspace)

    bringing = [each.agent for each in servers.taken if each.file.tool is None]
    bringing += [agent for name in skills.chosen for agent in skills.agents_of(name)]
    newcomers = [agent for agent in dict.fromkeys(bringing) if agent not in source.manifest.agents]
    findings.agents += newcomers
    text = with_agents(text, source, newcomers).edit(servers.edits([*source.manifest.agents, *newcomers]))
    if source.manifest.servers:
        text = text.sort_in(
            "servers", [each.name for each in findings.servers if each.name not in source.manifest.servers]
        )
    text = skills.edit(text, newcomers)
    for policy in import_rules(load_draft(text), workspace, profile, servers.taken, findings):
        text = text.append_item("policies", policy)
    own_files = skills.copies()
    if text.encode() != text.original:
        findings.diagnostics += check_edit(source, text, machine)
        own_files.append(OwnFile(path, text.original if existing else None, text.encode(), None))
        findings.diagnostics += _put_in_place_by_chezmoi(path.parent, own_files)
    if newcomers and (source.manifest.instructions or source.manifest.plugins):
        message = f"{', '.join(newcomers)} will also get the manifest's instructions and its plugins' servers"
        findings.diagnostics.append(warning("new-agent", message, "`agentform plan` shows what that adds."))
    plan = _plan(workspace, profile, servers.taken, skills.views(), own_files)
    return Import(plan, findings, existing is None, takes_skills, [*source.manifest.agents, *newcomers])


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


def _requested(
    strays: Sequence[tuple[AgentFile, str]],
    files: Sequence[AgentFile],
    source: ManifestSource,
    choices: Choices,
    findings: Findings,
) -> list[AgentFile]:
    """The servers from elsewhere that `--only` names. The others are reported, unless the manifest has their name."""
    seen = {name for file in files for name in file.entries}
    taken: list[AgentFile] = []
    for file, reason in strays:
        named = {name: entry for name, entry in file.entries.items() if choices.names("server", name)}
        taken.append(replace(file, servers={name: entry for name, entry in named.items() if name not in seen}))
        for name in (name for name in file.entries if choices.wants("server", name)):
            where = f"{file.owner} ({file.shown})"
            if name in seen or (name in source.manifest.servers and name not in named):
                twin = "a server of this name is in the manifest, or in a file that counts first"
                findings.left.append(LeftAlone("server", mask_text(name), where, twin, is_expected=True))
            elif name not in named:
                findings.left.append(LeftAlone("server", mask_text(name), where, reason, on_request=True))
        seen.update(named)
    return taken


def _existing(path: Path, scope: Scope | None) -> ManifestSource | None:
    if not os.path.lexists(path):
        return None
    source = load_manifest(path)
    refuse_on_errors(source.diagnostics)
    if scope not in (None, source.manifest.scope):
        message = f"this manifest has `scope: {source.manifest.scope}`"
        raise Refusal(error("wrong-scope", message, "Name another manifest with -f.", source.locate("scope")))
    return source


def _agents(
    request: Request, machine: Machine, existing: ManifestSource | None, path: Path, scope: Scope, *, search_path: bool
) -> list[str]:
    if request.file is not None and not request.file.is_file():
        raise Refusal(error("unreadable", "this is not a file", "Mend the path.", Location(str(request.file))))
    if request.file is not None and not is_mcptoon_file(request.file):
        if len(request.agents) > 1:
            raise Refusal(error("usage", "a file belongs to one agent", "Give --from once."))
        return list(request.agents) or [agent_by_shape(request.file, scope)]
    if request.agents:
        return list(dict.fromkeys(request.agents))
    detected = installed_agents(machine, path.parent if scope == "project" else None, search_path=search_path)
    if not (agents := list(dict.fromkeys([*(existing.manifest.agents if existing else ()), *detected]))):
        remedy = "Name one with --from, or name a file."
        if scope == "user" and (here := installed_agents(machine, Path.cwd(), search_path=False)):
            remedy = f"This folder has project files of {', '.join(here)}: run `agentform import --scope project`."
        raise Refusal(error("no-agent", "no installed agent was found", remedy))
    return agents


def _plan(
    workspace: Workspace,
    profile: str | None,
    taken: Sequence[Candidate],
    views: Sequence[OwnedView],
    files: Sequence[OwnFile],
) -> Plan:
    entries = [
        (each.file, each.owned) for each in taken if each.owned and each.owned != each.file.managed.get(each.path)
    ]
    record, lock = workspace.record, workspace.lock_section
    if entries or views or files:
        owns = with_adopted(workspace.owns, entries, views)
        record = record.model_copy(update={**workspace.identity, "profile": profile, "owns": owns})
        lock = lock.model_copy(update={"owns": owns.public() if workspace.in_project else Ownership()})
    written = [file.path for file in files if file.before is not None]
    written += [workspace.lock_path] if lock != workspace.lock_section else []
    problems = tuple(problem for path in written for problem in write_obstacles(path))
    return Plan("import", workspace, (), record, lock, problems, own_files=tuple(files))
