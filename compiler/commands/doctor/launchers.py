"""Whether the entries that start our runtime can still do so. Nothing is run: the scripts are read."""

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from ....schema.diagnostics import Diagnostic, Location, error, warning
from ....schema.stored.format import read_bytes
from ....schema.stored.state import Served
from ....schema.values import same
from ....targets.runtime.bundling import BUNDLE_FILE, launcher_name
from ....targets.runtime.entries import is_runtime_entry
from ...report.masking import strings
from ...runtime.gateway_files import alias_file
from ...workspace.host import gateway_folder, real
from ...workspace.store import digest
from .subject import Subject

_LAUNCHER = re.compile(r".*[/\\]agentform[/\\]gateways[/\\][0-9a-f]{12}[/\\]launch(\.cmd)?")
_COMMAND = "agentform.exe" if os.name == "nt" else "agentform"
_INTERPRETER = re.compile(rb"""#!/bin/sh\n'{3}exec' (?:"(/[^"]+)"|'(/[^']+)'|(/\S+))|#!\s*(\S+)""")
"""Installers go through sh where the path is long or has a space."""


def launcher_problems(subject: Subject) -> Iterator[Diagnostic]:
    """For every manifest that was applied here, since a reinstall touches them all."""
    machine = subject.machine
    examined: set[Path] = set()
    for owner, record in subject.records.items():
        if (served := record.served) is None:
            continue
        folder = gateway_folder(machine, manifest := subject.manifest_of(record))
        if subject.workspace and subject.workspace.owner == owner:
            manifest = subject.workspace.manifest_path
        elif record.scope == "project" and not manifest.exists():
            continue
        remedy = f"Run {subject.command('apply', manifest)}, which writes it again."
        if not manifest.exists():
            remedy = f"Restore its manifest and apply that, or run {subject.command('destroy', manifest)}."
        yield from _bundle_problems(folder / BUNDLE_FILE, served, remedy)
        if served.launcher is not None:
            examined.add(script := folder / launcher_name(machine.os))
            yield from _script_problems(script, served, machine.home, remedy)
        if served.alias is not None and not (alias := alias_file(machine, served.alias)).exists():
            yield _missing(alias, remedy)
    yield from _unrecorded_aliases(subject)
    yield from _unrecorded_launchers(subject, examined)
    if subject.project and subject.desired and subject.desired.uses_runtime:
        yield from _project_problems(subject)


def _bundle_problems(path: Path, served: Served, remedy: str) -> Iterator[Diagnostic]:
    data = read_bytes(path)
    try:
        fault = "missing" if data is None else None if same(json.loads(data), served.bundle) else "not as applied"
    except (ValueError, RecursionError):
        fault = "damaged"
    if fault:
        yield error("bad-bundle", f"the gateway's settings file is {fault}", remedy, Location(str(path)))


def _missing(path: Path, remedy: str) -> Diagnostic:
    return error("no-launcher", "agents start this launcher, but it is missing", remedy, Location(str(path)))


def _script_problems(path: Path, served: Served | None, home: Path, remedy: str) -> Iterator[Diagnostic]:
    at = Location(str(path))
    if (data := read_bytes(path)) is None:
        yield _missing(path, remedy)
        return
    if os.name != "nt" and not os.access(path, os.X_OK):
        yield error("launcher-mode", "this launcher is not executable", f"Run `chmod 700 {shlex.quote(at.file)}`.", at)
    recorded = _recorded_installation(os.fsdecode(data))
    if recorded is None or (served and digest(data) != served.launcher):
        yield error("edited-launcher", "this launcher is not as it was written", remedy, at)
        return
    python, interpreter, runtime, search_path = recorded
    has_its_python = os.access(python, os.X_OK) and real(Path(python)) == real(Path(interpreter))
    if has_its_python and os.path.isfile(runtime):
        return
    scripts = os.path.dirname(python)
    # The script's own search, less the agent's PATH, which is not known here and may be bare.
    places = [scripts, *search_path.split(os.pathsep), str(home / ".local" / "bin")]
    places += [] if os.name == "nt" else ["/opt/homebrew/bin", "/usr/local/bin"]
    candidates = filter(None, (shutil.which(os.path.join(place, _COMMAND)) for place in places if place))
    broken = None if has_its_python or python == sys.executable else real(Path(scripts))
    found = next((each for each in candidates if real(Path(each)).parent != broken and _has_interpreter(each)), None)
    gone = f"the agentform that wrote this launcher, or its Python, is gone from {scripts}"
    if found:
        yield warning("moved-runtime", f"{gone}, so it falls back on {found}", remedy, at)
    else:
        yield error("lost-runtime", f"{gone}, and it may find no other that works", remedy, at)


def _recorded_installation(text: str) -> tuple[str, str, str, str] | None:
    """Python, the file behind it, the runtime's file and the PATH, as either launcher template writes them."""
    if text.startswith("@echo"):
        pattern = r'FALLBACK_PATH=(.*)"\s+if not exist "(.*)" .*\s+if not exist "(.*)" '
        found = re.search(pattern, text.replace("%%", "%"))
        return found and (found[2], found[2], found[3], found[1])
    try:
        words = shlex.split(text, comments=True)
        settings = dict(word.split("=", 1) for word in words if "=" in word)
        interpreter, runtime = (words[words.index(test) + 1] for test in ("-ef", "-f"))
        return settings["python"], interpreter, runtime, settings["AGENTFORM_FALLBACK_PATH"]
    except (ValueError, LookupError):
        return None


def _has_interpreter(script: str) -> bool:
    """An environment's scripts outlive its Python when that is upgraded."""
    named = _INTERPRETER.match(read_bytes(Path(script)) or b"")
    return named is None or os.path.exists(next(filter(None, named.groups())))


def _unrecorded_aliases(subject: Subject) -> Iterator[Diagnostic]:
    """Tracked entries arrive with a clone, before anything was applied here."""
    served = subject.plan and subject.plan.record.served
    if not (served and served.alias) or any(
        each.served and each.served.alias == served.alias for each in subject.records.values()
    ):
        return
    is_named = any(is_runtime_entry(each.agent, entry) for each in subject.configs for entry in each.entries.values())
    if is_named and not (path := alias_file(subject.machine, served.alias)).exists():
        yield _missing(path, f"Run {subject.command('apply')}, which writes it.")


def _unrecorded_launchers(subject: Subject, examined: set[Path]) -> Iterator[Diagnostic]:
    """Those that agents' entries name although the state, being lost or damaged, does not."""
    machine = subject.machine
    ours = subject.path and gateway_folder(machine, subject.path) / launcher_name(machine.os)
    for config in subject.configs:
        for name, entry in config.entries.items():
            for path in {Path(text) for text in strings(entry) if _LAUNCHER.fullmatch(text)} - examined:
                remedy = (
                    f"Run {subject.command('apply')}, which writes it again."
                    if path == ours
                    else f"Apply the manifest that it came from, or remove the entry at {config.locate(name)}."
                )
                yield from _script_problems(path, None, machine.home, remedy)


def _project_problems(subject: Subject) -> Iterator[Diagnostic]:
    assert subject.path is not None
    found = shutil.which("agentform")
    if not (found and _has_interpreter(found)):
        message = "this project's entries start `agentform`, and " + (
            f"{found} is broken" if found else "PATH has none"
        )
        yield error("lost-runtime", message, "Put the folder of a working agentform on the PATH that the agents get.")
    is_recorded = any(each.served and subject.manifest_of(each) == subject.path for each in subject.records.values())
    if not (is_recorded or (gateway_folder(subject.machine, subject.path) / BUNDLE_FILE).exists()):
        message = "this project's entries serve nothing until it is applied on this machine"
        yield error("not-applied", message, f"Run {subject.command('apply')}.")
