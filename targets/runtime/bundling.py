"""The manifest's servers as the runtime's bundle, and the launcher that starts the runtime on it."""

import inspect
import json
import ntpath
import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import cast

from ...gateway.bundle import (
    BUNDLE_FILE,
    DEFAULT_BREAKERS,
    DEFAULT_LIMIT,
    LAUNCHERS,
    POINTER_SUFFIX,
    PROJECT_VARIABLE,
    BadBundle,
    Bundle,
    Route,
    ServerSpec,
    as_template,
    fingerprint,
    matches,
    split_glob,
)
from ...schema.frozen import frozen
from ...schema.manifest.model import Manifest
from ...schema.manifest.safety import Policy
from ...schema.references import Text
from ...schema.values import Value, is_map, lookup
from ..servers.launch import is_relative, is_relative_command
from ..servers.server import ResolvedServer
from ..spec.machine import OperatingSystem
from ..templates import render

__all__ = [
    "BUNDLE_FILE",
    "LAUNCHERS",
    "POINTER_SUFFIX",
    "PROJECT_VARIABLE",
    "RUNTIME_FILE",
    "Bundle",
    "Launcher",
    "Route",
    "ServerSpec",
    "compile_bundle",
    "fingerprint",
    "launcher_name",
    "matches",
    "split_glob",
    "stored_bundle",
    "without_defaults",
]

RUNTIME_FILE = inspect.getfile(Bundle)
_NO_SETTINGS = ("version", "manifest", "name", "private_variables", "servers", "agents", "tokens", "home", "hooks")


def compile_bundle(
    manifest: Path,
    settings: Mapping[str, Value],
    servers: Sequence[ResolvedServer],
    routes: Mapping[str, dict[str, Route]],
    *,
    in_project: bool,
) -> Bundle:
    live = [server for server in servers if server.enabled and server.active]
    project = str(manifest.parent) if in_project else None
    return Bundle(
        manifest=str(manifest),
        private_variables=sorted({name for server in servers for name in server.variables}),
        servers=[_spec(each, routes.get(each.name, {}), project) for each in live],
        **settings,
    )


def _spec(server: ResolvedServer, routes: dict[str, Route], project: str | None) -> ServerSpec:
    command, cwd = _template(server.command), _template(server.cwd or ())
    runtime = _with_templates(server.runtime)
    if project is not None and "ca_file" in runtime and is_relative(server.runtime["ca_file"]):
        runtime["ca_file"] = os.path.join(as_template(project), runtime["ca_file"])
    if (
        project is not None and server.transport == "stdio"
    ):  # Its relative paths start at its root, wherever the agent was started.
        root = as_template(project)
        cwd = root if server.cwd is None else os.path.join(root, cwd) if is_relative(server.cwd) else cwd
        command = os.path.join(root, command) if is_relative_command(server.command) else command
    if "wrap" in routes.values() and runtime.get("lifecycle", "lazy") == "lazy":
        is_spelled_out = "lifecycle" in runtime or "idle_timeout" in runtime
        usual = ServerSpec.idle_timeout
        runtime["stops_when_idle"] = is_spelled_out and runtime.get("idle_timeout", usual) == usual
    return ServerSpec(
        name=server.name,
        command=command,
        args=[_template(argument) for argument in server.args],
        env={name: _template(text) for name, text in server.env.items()},
        cwd=cwd or None,
        timeout=server.timeout,
        routes=routes,
        url=_template(server.url) or None,
        transport=server.transport,
        headers={name: _template(text) for name, text in server.headers.items()},
        **runtime,
    )


def _with_templates(value: Value) -> Value:
    if is_map(value):
        return {key: _with_templates(item) for key, item in value.items()}
    return _template(cast(Text, value)) if isinstance(value, tuple) else value


def _template(text: Text) -> str:
    return "".join(as_template(part) if isinstance(part, str) else str(part) for part in text)


def stored_bundle(value: Value) -> Bundle | None:
    """None if the state holds none that this version can read."""
    try:
        return Bundle.parse(json.dumps(value).encode())
    except BadBundle:
        return None


def without_defaults(stored: Mapping[str, Value], *, of_server: bool) -> dict[str, Value]:
    """The settings of a stored bundle, or of one of its servers, that are worth showing."""
    defaults = vars(ServerSpec(name="", command="") if of_server else Bundle())
    return {key: value for key, value in stored.items() if key not in _NO_SETTINGS and value != defaults.get(key)}


def launcher_name(system: OperatingSystem) -> str:
    return "launch.cmd" if system == "windows" else "launch"


@frozen
class Launcher:
    """What the launcher script knows. It needs nothing from its environment, which may be bare."""

    python: str
    interpreter: str
    """`python` with links resolved. When an upgrade points it elsewhere, its packages stay behind."""
    runtime: str
    """A file of the installed runtime: while it exists, `python` can import it."""
    bundle: str
    cache: str
    manifest: str
    search_path: str
    """PATH as it was at apply time, for finding servers' commands and a reinstalled agentform."""
    home: str
    relocations: Mapping[str, str]
    """The variables that moved agentform's state or cache."""

    def text(self, system: OperatingSystem, *, hooks: bool = False) -> str:
        if system == "windows":
            folders = [ntpath.dirname(self.python), *self.search_path.split(";"), rf"{self.home}\.local\bin"]
            places = dict.fromkeys(folder.rstrip("\\") for folder in folders if folder)
            # Other text needs the code page changed, and that changes it for the agent's whole console.
            is_ascii = "".join([*places, self.runtime, self.bundle, self.cache, self.manifest]).isascii()
            text = render("launch.cmd.j2", launcher=self, escape=_for_batch, places=places, is_ascii=is_ascii)
            return text.replace("\n", "\r\n")
        return render(
            "launch.sh.j2", launcher=self, quote=shlex.quote, scripts=os.path.dirname(self.python), hooks=hooks
        )


def _for_batch(text: str) -> str:
    """For use inside double quotes, where only `%` is special."""
    return text.replace("%", "%%").replace('"', "")


@frozen
class Safety:
    policies: list[dict[str, Value]]
    guards: dict[str, str]
    breakers: dict[str, dict[str, Value]]

    @classmethod
    def of(cls, manifest: Manifest) -> "Safety":
        guards: dict[str, str] = manifest.guards.model_dump() if manifest.guards else {}
        breakers = manifest.breakers.each() if manifest.breakers else {}
        return cls(
            [_policy(policy) for policy in manifest.policies],
            {name: action for name, action in guards.items() if action != "off"},
            {name: DEFAULT_BREAKERS[name] | (given or {}) for name, given in breakers.items() if given is not False},
        )

    @property
    def sections(self) -> list[str]:
        """Those that apply to every server."""
        return [name for name, settings in (("guards", self.guards), ("breakers", self.breakers)) if settings]

    @property
    def compares_embeddings(self) -> bool:
        return any(lookup(each, ("stagnation", "detector")) == "embedding" for each in (self.breakers, *self.policies))


def _policy(policy: Policy) -> dict[str, Value]:
    if policy.match is None:
        return {"match": ""}  # It is about an agent's own tools, and keeps the places of the others.
    settings = policy.model_dump(exclude={"limit", "breakers", "accept_gap"}, exclude_none=True)
    if policy.limit is not None:
        given = policy.limit.given_settings()
        settings["limit"] = given is not False and DEFAULT_LIMIT | given
    if policy.breakers is not None:
        named = {name: given for name, given in policy.breakers.each().items() if given is not None}
        settings |= named or dict.fromkeys(DEFAULT_BREAKERS, True)
    return settings
