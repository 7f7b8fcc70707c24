"""The skills in the agents' folders that no manifest manages, and where each is really kept."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from .....schema.diagnostics import Refusal, error
from .....targets.skill_views import read_folders
from .....targets.spec.agent import Agent
from ....engine.items import held_by_neighbours
from ....engine.nodes import hops, is_marked
from ....importing.findings import Difference, LeftAlone, difference
from ....workspace.host import real
from ....workspace.trees import Tree, read_tree
from ....workspace.workspace import Workspace
from ..frontmatter import Unusable, parse_frontmatter
from ..views import view_folder
from ..walk import SKILL_FILE

_STAYS_WITH_CHEZMOI = "chezmoi goes on managing it. To import it, give its source plain files with plain names."


@dataclass
class SkillPlace:
    folder: Path
    """Where the agents find a skill. A link at its end is not resolved."""
    shown: str
    agents: list[str]


@dataclass
class HandMade(SkillPlace):
    tree: Tree
    source: Path | None = None
    """The folder that must stay where it is, and so becomes the source. None for one that can be copied."""
    is_fixed: bool = False
    """git has it, here or where its link leads, so no view may replace it."""
    reservation: str | None = None
    """Why it is taken only when `--only` names it."""


def skill_places(workspace: Workspace, agents: Sequence[Agent]) -> list[SkillPlace]:
    places, readers = workspace.places, dict[Path, tuple[str, list[str]]]()
    for agent in agents:
        for folder in read_folders(agent, workspace.machine, places.project):
            readers.setdefault(real(folder), (places.name(folder), []))[1].append(agent.id)
    ours = (places.path(view.path) for view in workspace.owns.views if view.node)
    managed = {*(real(path.parent) / path.name for path in ours), *held_by_neighbours(workspace)}
    return [
        SkillPlace(path, f"{name}/{path.name}", list(dict.fromkeys(ids)))
        for folder, (name, ids) in readers.items()
        for path in sorted(folder.glob("[!.]*"))
        if os.path.lexists(path / SKILL_FILE) or not os.path.exists(path)
        if path / SKILL_FILE not in managed and not any(hop in managed or is_marked(hop) for hop in hops(path))
    ]


def read_originals(workspace: Workspace, places: Sequence[SkillPlace], left: list[LeftAlone]) -> list[HandMade]:
    workspace.tracking.ignored(real(place.folder / SKILL_FILE) for place in places)
    in_agents_folders = {place.folder for place in places}
    found: list[HandMade] = []
    for place in places:
        remedy = ""
        try:
            found.append(_original(workspace, place, in_agents_folders))
            continue
        except Unusable as problem:
            reason, remedy = f"its {SKILL_FILE} {problem}", problem.remedy
        except Refusal as refusal:
            first = refusal.diagnostics[0]
            inside = first.location and first.location.file.partition(f"{place.folder.name}{os.sep}")[2]
            reason, remedy = f"{inside}: {first.message}" if inside else first.message, first.remedy
        except OSError as failure:
            reason = f"it cannot be read: {failure.strerror}"
        left.append(LeftAlone("skill", place.folder.name, place.shown, reason, remedy))
    return found


def _original(workspace: Workspace, place: SkillPlace, in_agents_folders: set[Path]) -> HandMade:
    path, tracking, project = place.folder, workspace.tracking, workspace.places.project
    if not os.path.exists(path):
        raise _left("it is a link that leads nowhere", "Point the link at something that exists, or remove it.")
    view_folder(workspace, place.shown.rpartition("/")[0])
    parse_frontmatter((path / SKILL_FILE).read_bytes())
    # Without folding, stow makes the folder and links each file.
    file = real(path / SKILL_FILE)
    target = file.parent if (file.parent.name, file.name) == (path.name, SKILL_FILE) else real(path)
    if target.name != path.name:
        raise _left("it is a link to a folder of another name", "Give the link and its folder one name.")
    if project is not None and not target.is_relative_to(project):
        raise _left("it is a link that leads out of the project", "Copy the folder into the project.")
    top = workspace.layout.top or workspace.manifest_path.parent
    home = workspace.machine.home
    is_tracked = tracking.is_tracked(target / SKILL_FILE) or tracking.is_tracked_from(real(home), target / SKILL_FILE)
    source, reservation = None, None
    if is_tracked or (tracking.is_tracked(target.parent) and tracking.is_shared(target / SKILL_FILE)):
        source = target
    elif copy := _repository_copy(workspace, place):
        source = copy
    elif tracking.is_ignored(target / SKILL_FILE) and not real(home).is_relative_to(top):
        reservation = "git ignores it, and its copy would be committed"
    elif target not in in_agents_folders:
        source = target
    if source is not None and not source.is_relative_to(top) and (workspace.layout.top or not is_tracked):
        reservation = "it is kept outside the manifest's repository, so other machines would lack the source"
    is_fixed = is_tracked or tracking.is_tracked(path) or tracking.is_tracked_from(real(home), path)
    is_fixed = is_fixed or source == path or (source is not None and source != target)
    if source is None and is_fixed:
        raise _left("git tracks the link, but not the folder that it leads to", "Commit that folder too.")
    tree = read_tree(path, within=None if source else target)
    if source is not None and source != real(path):
        _require_equal(workspace, source, tree)
    return HandMade(path, place.shown, place.agents, tree, source, is_fixed, reservation)


def _left(reason: str, remedy: str) -> Refusal:
    return Refusal(error("left", reason, remedy))


def _repository_copy(workspace: Workspace, place: SkillPlace) -> Path | None:
    """The folder from which chezmoi, or a script, copies this skill into the home."""
    if workspace.in_project:
        return None
    given = workspace.places.path(place.shown)
    home = workspace.machine.home
    for path in dict.fromkeys((given, real(given))):
        copies = workspace.layout.named_as(path.relative_to(home) / SKILL_FILE) if path.is_relative_to(home) else []
        for copy in copies[:1]:
            if (copy.parent.name, copy.name) != (path.name, SKILL_FILE):
                raise _left(f"chezmoi makes it from {copy.parent.name}/{copy.name}", _STAYS_WITH_CHEZMOI)
            return copy.parent
    return None


def _require_equal(workspace: Workspace, source: Path, tree: Tree) -> None:
    # chezmoi puts no hidden file of its source into the home.
    kept = {n: d for n, d in read_tree(source).files.items() if n in tree.files or "/." not in f"/{n}"}
    if kept == tree.files:
        return
    if sorted(kept.values()) == sorted(tree.files.values()):
        raise _left("chezmoi renames files of its source, which agents therefore cannot use", _STAYS_WITH_CHEZMOI)
    names = ", ".join(sorted({name for name, _ in kept.items() ^ tree.files.items()})[:5])
    remedy = "Make them equal, as with `chezmoi re-add` or `stow --restow`, and import again."
    raise _left(f"it differs from {workspace.places.name(source)} in {names}", remedy)


def differing_files(versions: Sequence[HandMade]) -> list[Difference]:
    found: list[Difference] = []
    if len({each.folder.name for each in versions}) > 1:
        found.append(Difference("(its name)", [each.folder.name for each in versions]))
    for name in sorted({name for each in versions for name in each.tree.files}):
        digests = [each.tree.files.get(name) for each in versions]
        if len(set(digests)) > 1:
            cells = [_described(each.folder / name) if name in each.tree.files else None for each in versions]
            found.append(difference(name, digests, cells))
    return found


def _described(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size:,} bytes, {datetime.fromtimestamp(status.st_mtime).astimezone():%Y-%m-%d}"
