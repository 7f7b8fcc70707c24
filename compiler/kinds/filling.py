"""Text and paths of the manifest with vars filled in, and a note of which of them differ between machines."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ...schema.diagnostics import Diagnostic, error
from ...schema.loading.loader import ManifestSource
from ...schema.references import BadReference, Text, join_text, literal
from ...targets.runtime.bundling import launcher_name
from ...targets.spec.machine import Machine
from ..engine.claims import Keys
from ..workspace.host import gateway_folder, real
from ..workspace.variables import ProfileOnly, Variables


def own_paths(source: ManifestSource, machine: Machine) -> dict[str, str]:
    launcher = gateway_folder(machine, source.path) / launcher_name(machine.os)
    return {"home": str(machine.home), "manifest": str(source.path.parent), "launcher": str(launcher)}


@dataclass
class Filler:
    source: ManifestSource
    variables: Variables
    problems: list[Diagnostic] = field(default_factory=list[Diagnostic])
    inputs: dict[str, str] = field(default_factory=dict[str, str])
    varying: dict[Keys, frozenset[str]] = field(default_factory=dict[Keys, frozenset[str]])
    """The fields filled so far that differ between machines or profiles, each with the references that do it."""

    def fail(self, keys: Keys, code: str, message: str, remedy: str) -> None:
        self.problems.append(error(code, message, remedy, self.source.locate(*keys)))

    @classmethod
    def here(cls, source: ManifestSource, machine: Machine, profile: str | None) -> "Filler":
        """For what is read here and now, so that stand-ins for `${path.*}` will not do."""
        return cls(source, Variables(source.manifest, profile, own_paths(source, machine)))

    def local_path(self, given: str, keys: Keys, *, portable: bool = True) -> Path | None:
        known, path = len(self.problems), literal(self.path(given, keys))
        if portable and self.source.manifest.scope == "project" and keys in self.varying:
            self.require_portable([keys])
        if path is None:
            remedy = "Use ${path.home}, ${path.manifest} or a var."
            self.fail(keys, "bad-path", f"`{keys[-1]}` cannot hold an environment reference", remedy)
        return None if self.problems[known:] or path is None else self.source.path.parent / path

    def require_portable(self, fields: Iterable[Keys]) -> None:
        for keys in fields:
            if causes := sorted(self.varying[keys] - {"path.project"}):
                message = (
                    f"${{{causes[0]}}} differs between machines or profiles, "
                    "and a project's files are shared by all of them"
                )
                remedy = "Use a relative path or an environment reference, or a manifest with `scope: user`."
                self.fail(keys, "not-portable", message, remedy)

    def text(self, source: str, keys: Keys) -> Text:
        try:
            filled = self.variables.fill(source)
        except BadReference as problem:
            code = "profile-var" if isinstance(problem, ProfileOnly) else "bad-reference"
            self.fail(keys, code, str(problem), problem.remedy)
            return ()
        if filled.varies:
            self.varying[keys] = filled.varies
        return filled.text

    def path(self, source: str, keys: Keys) -> Text:
        """Agents start anywhere and expand no `~`, so a user's paths are made absolute."""
        text = self.text(source, keys)
        if not text or not isinstance(head := text[0], str):
            return text
        if head == "~" or head.startswith(("~/", "~\\")):
            return self._from("home", (head[1:], *text[1:]), keys)
        is_absolute = os.path.isabs(head) or head.startswith(("/", "\\")) or head[1:3] in (":\\", ":/")
        if is_absolute or self.source.manifest.scope == "project":
            return text
        relative = head.removeprefix("./").removeprefix(".\\")
        return self._from("manifest", () if text in ((".",), ("./",)) else (os.sep + relative, *text[1:]), keys)

    def own_file(self, path: Path, keys: Keys) -> Path | None:
        """The real file, unless a project would take it from outside: a clone could then read any of the user's."""
        folder, found = self.source.path.parent, real(self.source.path.parent / path)
        is_inside = found.is_relative_to(folder) and ".git" not in found.relative_to(folder).parts
        if is_inside or self.source.manifest.scope != "project":
            return found
        message = f"a project's {keys[-1]} must be one of the project's own files"
        return self.fail(keys, "outside-project", message, "Move the file into the project.")

    def _from(self, start: str, rest: Text, keys: Keys) -> Text:
        self.varying[keys] = self.varying.get(keys, frozenset()) | {f"path.{start}"}
        return join_text([self.variables.paths[start], *rest])
