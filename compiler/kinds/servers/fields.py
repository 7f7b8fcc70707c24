"""A server's fields with vars and paths filled in, and a note of which of them differ between machines."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from ....schema.diagnostics import Diagnostic, Refusal, error
from ....schema.loading.loader import ManifestSource
from ....schema.manifest.model import Server
from ....schema.references import BadReference, Text, join_text
from ....schema.values import Value, is_list, is_map
from ....targets.servers.server import ResolvedServer
from ...workspace.host import real
from ...workspace.variables import ProfileOnly, Variables
from .claims import Keys

_RUNTIME_KEYS = {
    *("env_from", "allow_empty", "lifecycle", "idle_timeout", "start_timeout", "backoff", "protocol", "debug"),
    *("description", "guide"),
}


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

    def server(self, name: str, server: Server) -> ResolvedServer:
        at = ("servers", name)
        command = server.command or ""
        # With a `cwd`, a relative command starts there, as it would in a shell.
        is_path = command.startswith(("~/", "~\\")) or (
            command.startswith(("./", "../", ".\\", "..\\")) and server.cwd is None
        )
        return ResolvedServer(
            name=name,
            transport=server.transport or ("http" if server.url else "stdio"),
            command=(self.path if is_path else self.text)(command, (*at, "command")),
            args=tuple(self.text(arg, (*at, "args", index)) for index, arg in enumerate(server.args)),
            env={key: self.text(value, (*at, "env", key)) for key, value in server.env.items()},
            cwd=None if server.cwd is None else self.path(server.cwd, (*at, "cwd")),
            url=self.text(server.url or "", (*at, "url")),
            headers={key: self.text(value, (*at, "headers", key)) for key, value in server.headers.items()},
            timeout=server.timeout,
            enabled=server.enabled,
            extra=self._native(server.extra, (*at, "extra")),
            route=server.route,
            runtime=self._runtime(server, at),
        )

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

    def _native(self, value: Value, keys: Keys) -> Value:
        if is_map(value):
            return {key: self._native(item, (*keys, key)) for key, item in value.items()}
        if is_list(value):
            return [self._native(item, (*keys, index)) for index, item in enumerate(value)]
        return self.text(value, keys) if isinstance(value, str) else value

    def _runtime(self, server: Server, at: Keys) -> dict[str, Value]:
        settings = server.model_dump(include=_RUNTIME_KEYS, exclude_defaults=True)
        for name, line in server.env_from.items():
            # The shell fills in what is left: the environment references.
            settings["env_from"][name] = "".join(map(str, self.text(line, (*at, "env_from", name))))
        if server.proxy is not None:
            settings["proxy"] = self.text(server.proxy, (*at, "proxy"))
        if server.ca_file is not None:
            settings["ca_file"] = self.path(server.ca_file, (*at, "ca_file"))
        if server.oauth is not None:
            oauth = settings["oauth"] = server.oauth.model_dump(exclude_none=True)
            for key in oauth.keys() & {"client_id", "client_secret"}:
                oauth[key] = self.text(oauth[key], (*at, "oauth", key))
        if server.guide is not None and re.fullmatch(r"[^\n]+\.md", server.guide):
            settings["guide"] = self._guide_file(server.guide, (*at, "guide"))
        return settings

    def _guide_file(self, given: str, keys: Keys) -> str:
        from ..instructions.delivery import read_instructions

        if (path := self.own_file(Path(given), keys)) is None:
            return ""
        try:
            guide = read_instructions(path, self.source.locate(*keys))
        except Refusal as refusal:
            self.problems += refusal.diagnostics
            return ""
        self.inputs[f"guide of {keys[1]}"] = guide.digest
        return guide.text
