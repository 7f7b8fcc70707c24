"""Skills that `npx skills` has installed. Its lock file says from which repository, but not from which commit."""

import json
from functools import cached_property
from pathlib import Path

from .....schema.diagnostics import Diagnostic, Location, warning
from .....schema.stored.format import read_bytes
from .....schema.values import Value, is_map
from ....sources.addresses import github, readings
from ....sources.remote import Remote, RemoteError, public_url
from ....sources.store import Part
from ....workspace.host import data_folder, real
from ....workspace.workspace import Workspace
from .originals import HandMade

_FOLLOW_IT = "To follow the repository instead, remove the copy and run `agentform skill install {} --skill {}`."


class Installed:
    def __init__(self, workspace: Workspace, diagnostics: list[Diagnostic]) -> None:
        self._workspace, self._diagnostics = workspace, diagnostics

    @cached_property
    def file(self) -> Path:
        project, machine = self._workspace.places.project, self._workspace.machine
        moved = machine.folder("XDG_STATE_HOME", ".local", "state") / "skills" / ".skill-lock.json"
        usual = moved if moved.exists() else machine.home / ".agents" / ".skill-lock.json"
        return project / "skills-lock.json" if project else usual

    @cached_property
    def remotes(self) -> dict[str, Remote]:
        """By skill."""
        try:
            rows: Value = json.loads(read_bytes(self.file) or b'{"skills": {}}')["skills"]
            return {name: remote for name, row in rows.items() if (remote := _remote(row))}
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError, RemoteError):
            message = "this is not a lock of `npx skills` that can be read, so its skills count as hand-made"
            self._warn(message, "Restore it from git, and import again.")
            return {}

    def entry(self, skill: HandMade) -> dict[str, Value] | None:
        """A source that gives just what is installed."""
        from ....sources.git_cache import find_folder

        name = skill.folder.name
        if (remote := self.remotes.get(name)) is None:
            return None
        store = Part(real(data_folder(self._workspace.machine) / "git"))
        try:
            found = find_folder(store, remote, name, {file: skill.folder / file for file in skill.tree.files})
            cause = f"no recent commit of {remote.shown} has it under this name and as it is here"
        except RemoteError as problem:
            found, cause = None, str(problem)
        if found is None:
            self._warn(f"the skill `{name}` is taken as a copy: {cause}", _FOLLOW_IT.format(remote.shown, name))
            return None
        commit, path = found
        return {"git": remote.shown.replace("${", "$${"), "ref": commit} | ({"path": path} if path else {})

    def _warn(self, message: str, remedy: str) -> None:
        self._diagnostics.append(warning("skills-lock", message, remedy, Location(str(self.file))))


def _remote(row: Value) -> Remote | None:
    if not is_map(row) or row.get("sourceType") not in ("github", "gitlab", "git"):
        return None
    url = row.get("sourceUrl") or (github(row["source"]) if row["sourceType"] == "github" else row["source"])
    shown = public_url(url)
    return Remote(shown, shown, row.get("ref") or None) if readings(url) else None
