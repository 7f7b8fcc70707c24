"""Links that lead nowhere, files that others can read or change, and our own folders where git sees them."""

import os
import shlex
import stat
from collections.abc import Iterator
from pathlib import Path

from ....schema.diagnostics import Diagnostic, Location, warning
from ....schema.secrets import mask_value
from ....schema.values import same
from ....targets.skill_views import read_folders
from ...engine.observe import follow_links
from ...workspace.git.tracking import Tracking, ask_git
from ...workspace.host import Places, own_folders, real
from ...workspace.links import is_link_at, link_text
from .subject import Subject, pasteable

_OTHERS_AT_ALL = stat.S_IRWXG | stat.S_IRWXO
_OTHERS_READ = stat.S_IRGRP | stat.S_IROTH


def broken_links(subject: Subject) -> Iterator[Diagnostic]:
    """In every folder of skills that the agents read, whoever made the link."""
    home = subject.machine.home
    owners: dict[Path, Path] = {}
    folders = [path for agent in subject.agents for path in read_folders(agent, subject.machine, subject.project)]
    for record in subject.records.values():
        manifest = subject.manifest_of(record)
        places = Places(home, manifest.parent if record.scope == "project" else None)
        for path in (places.path(view.path) for view in record.owns.views if view.node):
            folders.append(path.parent)
            owners[real(path.parent) / path.name] = manifest
    for doc in subject.docs:
        with subject.noting("links"):
            follow_links(doc.path)
    for given in dict.fromkeys(folders):
        with subject.noting("links"):
            folder = follow_links(given)
            for path in sorted(folder.iterdir()) if folder.is_dir() else ():
                if is_link_at(path) and not os.path.exists(path):
                    yield _broken_link(subject, path, owners.get(path))


def _broken_link(subject: Subject, path: Path, manifest: Path | None) -> Diagnostic:
    message = f"this skill's link points to {link_text(path)}, which does not exist"
    remedy = f"Restore what it points to, or run {pasteable('rmdir' if os.name == 'nt' else 'rm', str(path))}."
    if manifest is not None and manifest.exists():
        remedy = f"Restore the skill, or run {subject.command('apply', manifest)} to fix or remove the link."
    return warning("broken-link", message, remedy, Location(str(path)))


def loose_modes(subject: Subject) -> Iterator[Diagnostic]:
    if os.name == "nt":  # Access there is a matter of ACLs, which a profile's folders inherit.
        return
    root = subject.store.root
    if root.is_dir():
        yield from _loose(root, _OTHERS_AT_ALL, "go=", "others can enter the state, whose backups may hold secrets")
    for path in sorted(root.glob("tokens/**/*")):
        if path.is_file():
            yield from _loose(path, _OTHERS_AT_ALL, "go=", "this token is open to others")
    for config in subject.configs:
        if any(not same(mask_value(entry), entry) for entry in config.entries.values()):
            message = "others can read this file, in which a server's entry seems to hold a secret"
            yield from _loose(config.snapshot.path, _OTHERS_READ, "go=", message)
    # Many systems give each user a group of their own, so a file that its group can write is no finding.
    for path in dict.fromkeys(
        [
            *(layer.path for layer in (subject.source.layers if subject.source else ())),
            *(config.snapshot.path for config in subject.configs),
            *sorted(root.glob("gateways/*/*")),
        ]
    ):
        yield from _loose(path, stat.S_IWOTH, "o-w", "anyone can change this file, and so what the agents run")


def _loose(path: Path, forbidden: int, change: str, message: str) -> Iterator[Diagnostic]:
    if os.path.exists(path) and (mode := stat.S_IMODE(path.stat().st_mode)) & forbidden:
        remedy = f"Run `chmod {change} {shlex.quote(str(path))}`."
        yield warning("loose-mode", f"{message} (mode {mode:03o})", remedy, Location(str(path)))


def seen_by_git(subject: Subject) -> Iterator[Diagnostic]:
    tracking = Tracking()
    for name, given in own_folders(subject.machine).items():
        folder = real(given)
        if not folder.is_dir() or (found := tracking.locate(folder)) is None:
            continue
        top, inner = found
        if _listed(top, inner, "--cached"):
            message = f"git tracks files in agentform's {name} folder, which may hold secrets"
            untrack = pasteable("git", "-C", str(top), "rm", "-r", "--cached", "--", inner)
            remedy = f"Run {untrack}, and commit. If they were pushed, replace the tokens that your configs held."
            yield warning("tracked-state", message, remedy, Location(str(folder)))
        if _listed(top, inner, "--others", "--exclude-standard"):
            message = f"`git add` would pick up agentform's {name} folder, which may hold secrets"
            remedy = f"Run {subject.command('apply')}, which gives it a .gitignore. If it has one, add the line `*`."
            yield warning("unignored-state", message, remedy, Location(str(folder)))


def _listed(top: Path, name: str, *options: str) -> list[str]:
    return ask_git(top, "--literal-pathspecs", "ls-files", "-z", *options, "--", name)
