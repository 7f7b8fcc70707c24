"""This machine, and where a command finds its manifest."""

import hashlib
import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path

from ...schema.diagnostics import Location, Refusal, error
from ...schema.frozen import frozen
from ...targets.spec.machine import Machine, OperatingSystem

MANIFEST_NAME = "agentform.yaml"
ADMIN_MARKER = "admin-edited"
"""A file beside the bundle: a model has edited the manifest since the last apply."""

on_last_applied: ContextVar[Callable[[str], None] | None] = ContextVar("on_last_applied", default=None)
"""Where there is no manifest nearby, the one last applied is used, but only if this can tell the user so."""


@frozen
class Options:
    """What every command may be told."""

    manifest: Path | None = None
    profile: str | None = None
    home: Path | None = None


def real(path: Path) -> Path:
    """Absolute, with links resolved; unlike `Path.resolve`, it does not raise on a loop."""
    return Path(os.path.realpath(path))


def this_machine(home: Path | None) -> Machine:
    systems: dict[str, OperatingSystem] = {"win32": "windows", "darwin": "macos"}
    system = systems.get(sys.platform, "linux")
    if home is None:
        return Machine(system, Path.home(), dict(os.environ) if system != "windows" else os.environ)
    folder = Path(os.path.abspath(os.path.expanduser(home)))
    if not folder.is_dir():
        raise Refusal(
            error("no-home", "--home is not a folder", "Create it, or correct the path.", Location(str(folder)))
        )
    return Machine(system, folder, {})


def config_folder(machine: Machine) -> Path:
    return (machine.app_config if machine.os == "windows" else machine.xdg_config) / "agentform"


def state_folder(machine: Machine) -> Path:
    return machine.folder("XDG_STATE_HOME", ".local", "state") / "agentform"


def cache_folder(machine: Machine) -> Path:
    return machine.folder("XDG_CACHE_HOME", ".cache") / "agentform"


def data_folder(machine: Machine) -> Path:
    return machine.folder("XDG_DATA_HOME", ".local", "share") / "agentform"


def own_folders(machine: Machine) -> dict[str, Path]:
    return {"state": state_folder(machine), "cache": cache_folder(machine), "data": data_folder(machine)}


def model_folder(machine: Machine) -> Path:
    """Where `models download` puts the embedding model."""
    return cache_folder(machine) / "models" / "all-MiniLM-L6-v2"


def gateway_folder(machine: Machine, manifest: Path) -> Path:
    """Holds a manifest's bundle and launcher. Its path alone says where, so that `serve` need not parse it."""
    name = Places(machine.home).name(manifest)
    return state_folder(machine) / "gateways" / hashlib.sha256(os.fsencode(name)).hexdigest()[:12]


def find_manifest(given: Path | None, machine: Machine) -> Path:
    """The manifest's real path. One that was named need not exist: `destroy` can do without it."""
    if given is not None:
        given = Path(os.path.expanduser(given))  # `Path.expanduser` raises on an unknown user.
        return real(given / MANIFEST_NAME if given.is_dir() else given)
    here = Path.cwd()
    for folder in (here, *here.parents, config_folder(machine)):
        if os.path.lexists(folder / MANIFEST_NAME):
            return real(folder / MANIFEST_NAME)
    remedy = "Go to its folder, or name it with -f PATH. To write one, run `agentform import` or `agentform init`."
    if (here / "agentform.yml").exists():
        remedy = f"Rename agentform.yml to {MANIFEST_NAME}, or name it with -f."
    elif (tell := on_last_applied.get()) and (applied := _last_applied(machine)):
        tell(Places(machine.home).name(applied))
        return applied
    places = f"here, in any folder above, or in {Places(machine.home).name(config_folder(machine))}"
    raise Refusal(error("no-manifest", f"there is no {MANIFEST_NAME} {places}", remedy))


def _last_applied(machine: Machine) -> Path | None:
    """Of user scope, since a project's manifest means nothing outside it. Plain JSON, to keep this module light."""
    found: list[tuple[int, Path]] = []
    for file in state_folder(machine).glob("manifests/*/state.json"):
        with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
            record = json.loads(file.read_bytes() if file.is_file() else b"")
            path = real(Places(machine.home).path(str(record["manifest"])))
            if record["scope"] == "user" and ("owns" in record or "served" in record) and path.is_file():
                found.append((file.stat().st_mtime_ns, path))
    return max(found)[1] if found else None


@frozen
class Places:
    """Paths as they are stored and shown: relative to the project or to home, so that either can move."""

    home: Path
    project: Path | None = None

    def name(self, path: Path) -> str:
        if self.project is not None and path.is_relative_to(self.project):
            return path.relative_to(self.project).as_posix()
        with suppress(ValueError):
            return f"~/{path.relative_to(self.home).as_posix()}"
        with suppress(ValueError):
            return f"~/{path.relative_to(real(self.home)).as_posix()}"
        return str(path)

    def path(self, name: str) -> Path:
        return self.home / name[2:] if name.startswith("~/") else (self.project or self.home) / name
