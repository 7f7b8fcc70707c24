"""Removing a skill for good, and taking that back."""

import os
import shlex
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ....schema.diagnostics import Diagnostic, Location, Refusal, error, suggestion, warning
from ....schema.stored.lock import Tombstone
from ...apply.commit import Committer
from ...engine.bookkeeping import plan_bookkeeping
from ...engine.plan import Plan
from ...kinds.skills.discover import archive_folder, local_sources
from ...kinds.skills.skill import Found
from ...workspace.archive import Archive
from ...workspace.git.repository import repository, run
from ...workspace.host import Options, Places, real
from ...workspace.workspace import Workspace
from .catalog import Catalog

_WITHOUT_COMMIT = "leave out --tombstone"


def plan_removal(options: Options, name: str, *, will_commit: bool) -> Plan:
    """Removing a removed skill is no error: that retries a commit, or archives a folder that came back."""
    catalog = Catalog.open(options)
    workspace, lock = catalog.workspace, catalog.workspace.lock_section
    found = catalog.find(name) if name in lock.tombstones else catalog.require(name)
    if will_commit:
        Committer.of(workspace.lock_path, instead=_WITHOUT_COMMIT)
    tombstone, moves = lock.tombstones.get(name), list[tuple[Path, Path]]()
    if found is not None and _can_move(found, workspace):
        archive = Archive.of(workspace, archive_folder(catalog.locator))
        moves.append((found.folder, archive.place(found.folder)))
        version = tombstone.version if tombstone else found.version
        tombstone = Tombstone(version=version, folder=_stored_name(found, workspace))
    tombstone = tombstone or Tombstone(version=found and found.version)
    baselines = {other: baseline for other, baseline in lock.skills.items() if other != name}
    lock = lock.replacing(skills=baselines, tombstones={**lock.tombstones, name: tombstone})
    return plan_bookkeeping(workspace, "skill remove", lock, moves)


def commit_removal(plan: Plan, name: str) -> tuple[str | None, list[Diagnostic]]:
    """The commit's id, if there was anything to commit, and what it had to leave out."""
    committer = Committer.of(plan.workspace.lock_path, instead=_WITHOUT_COMMIT)
    paths, remarks = [plan.workspace.lock_path], list[Diagnostic]()
    if folder := _former_folder(plan.lock.tombstones[name], plan.workspace):
        holder = repository(folder.parent)
        if holder is None or holder.git_dir == committer.repo.git_dir:
            # What stands there now is not the skill, or it would have moved.
            paths += [] if os.path.lexists(folder) else [folder]
        else:
            message = "the skill was in another repository, where its removal is not committed"
            remarks.append(warning("other-repository", message, "Commit it there.", Location(str(holder.working_dir))))
    retry = "The skill is removed, and git's index is as it was. Do what git asks, and run the same command again."
    return committer.commit(paths, f"Remove the skill {name}", retry=retry), remarks


def plan_restoration(options: Options, name: str) -> Plan:
    catalog = Catalog.open(options)
    workspace, lock = catalog.workspace, catalog.workspace.lock_section
    if name not in lock.tombstones:
        remedy = suggestion(name, lock.tombstones) if lock.tombstones else "No skill has been removed."
        raise Refusal(error("not-removed", f"there is no removed skill `{name}`", remedy))
    moves, remarks = list[tuple[Path, Path]](), list[Diagnostic]()
    folder = _former_folder(lock.tombstones[name], workspace)
    if folder is not None and catalog.find(name) is None:
        if os.path.lexists(folder):
            remedy = "Move it away, and run this again."
            raise Refusal(
                error("exists", "this is where the skill was, but is no skill", remedy, Location(str(folder)))
            )
        archived = Archive.of(workspace, archive_folder(catalog.locator)).find(folder)
        sources = [path for *_, path in local_sources(catalog.locator) if folder.is_relative_to(real(path))]
        if archived is not None and sources:
            moves.append((archived, folder))
        elif archived is not None:
            message = f"no source holds the place where `{name}` was, so it stays in the archive"
            remarks.append(warning("no-source", message, "Move it into a source.", Location(str(archived))))
        else:
            # Only the tombstone excuses a source that is missing.
            report = warning if all(source.exists() for source in sources) else error
            message = f"this machine's archive has no copy of `{name}`"
            remarks.append(report("not-archived", message, _way_to_recover(folder), Location(str(folder))))
    others = {other: tombstone for other, tombstone in lock.tombstones.items() if other != name}
    plan = plan_bookkeeping(workspace, "skill restore", lock.replacing(tombstones=others), moves)
    return replace(plan, diagnostics=(*plan.diagnostics, *remarks))


def _can_move(found: Found, workspace: Workspace) -> bool:
    """A plugin is someone else's package, and a skill that holds the manifest would take the lock with it."""
    return not (found.fetched or found.bundled or workspace.manifest_path.is_relative_to(real(found.folder)))


def _places(workspace: Workspace) -> Places:
    return Places(workspace.machine.home, workspace.manifest_path.parent)


def _stored_name(found: Found, workspace: Workspace) -> str:
    """From the same starting point as the manifest's own path to it, so that it holds in every clone."""
    if found.origin.startswith(("..", "./..", "${path.manifest}/..")):
        with suppress(ValueError):  # On Windows, a link may lead to another drive.
            return Path(os.path.relpath(found.folder, workspace.manifest_path.parent)).as_posix()
    return _places(workspace).name(found.folder)


def _former_folder(tombstone: Tombstone, workspace: Workspace) -> Path | None:
    if not tombstone.folder:
        return None
    path = _places(workspace).path(tombstone.folder)
    return real(path.parent) / path.name


def _way_to_recover(folder: Path) -> str:
    with suppress(Refusal):
        if repo := repository(folder.parent):
            top = real(Path(repo.working_dir))
            name = folder.relative_to(top).as_posix()
            if last := run(repo, "log", "-1", "--format=%h", "--", name):
                commit = last if run(repo, "ls-tree", last, "--", name) else f"{last}~1"
                command = shlex.join(["git", "-C", top.as_posix(), "restore", "--source", commit, "--", name])
                return f"Get it from git: `{command}`."
    return "Copy it from the archive of the machine that removed it."
