"""The bundle and the launcher: what the record says they should be, and how those on disk differ."""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ...schema.diagnostics import Diagnostic, Location, error
from ...schema.stored.format import read_bytes
from ...schema.stored.state import Served
from ...schema.values import ABSENT, Value, flatten, is_list, is_map, lookup, same
from ...targets.runtime.bundling import (
    BUNDLE_FILE,
    LAUNCHERS,
    POINTER_SUFFIX,
    RUNTIME_FILE,
    Bundle,
    Launcher,
    launcher_name,
    stored_bundle,
    without_defaults,
)
from ...targets.spec.machine import Machine
from ..engine.claims import Terms
from ..engine.plan import Cause, EntryChange, FieldChange, OwnFile, Plan
from ..workspace.git.tracking import lender_of
from ..workspace.host import ADMIN_MARKER, Places, cache_folder, gateway_folder
from ..workspace.store import digest
from ..workspace.workspace import Workspace

_SERVER, _SKILL, _RUNTIME = Terms("servers", "server"), Terms("skills", "skill"), Terms("gateway", "runtime")
_HOOK = Terms("hooks", "hook")


def with_gateway(plan: Plan, bundle: Value, *, launched: bool) -> Plan:
    """`bundle` is None where there is nothing to serve; `launched` says that agents' entries name the launcher.

    The plan's record says which alias, if any, leads to it.
    """
    workspace = plan.workspace
    machine, last = workspace.machine, workspace.record.served or Served(bundle=None)
    folder = gateway_folder(machine, workspace.manifest_path)
    has_moved = workspace.record.manifest != workspace.identity["manifest"]

    bundle = last.bundle if _only_gains_hints(last.bundle, bundle) else bundle
    found = read_bytes(folder / BUNDLE_FILE)
    actual = _parsed(found)
    wanted = None if bundle is None else found if same(actual, bundle) else json.dumps(bundle, indent=1).encode()
    changes = list(_differences(last.bundle if has_moved else actual, bundle, last.bundle, plan.command != "apply"))

    script = OwnFile(path := folder / launcher_name(machine.os), read_bytes(path), None, 0o700)
    served = None if bundle is None else Served(bundle=bundle)
    alias = plan.record.served.alias if launched and plan.record.served else None
    if launched:
        launcher = _launcher(workspace, folder / BUNDLE_FILE, _search_path(bundle, last))
        has_hooks = is_map(lookup(bundle, ("hooks",)))
        recipe = digest(repr(launcher).encode() + b"hooks" * has_hooks)
        is_intact = digest(script.before) == last.launcher
        # Rendering needs jinja2, which a plan with nothing to do should not pay for.
        text = (
            script.before
            if is_intact and last.recipe == recipe
            else os.fsencode(launcher.text(machine.os, hooks=has_hooks))
        )
        script = replace(script, after=text)
        served = Served(
            bundle=bundle, search_path=launcher.search_path, launcher=digest(text), recipe=recipe, alias=alias
        )
        if last.launcher is not None and not is_intact and not has_moved:
            changes.append(
                EntryChange(("(launcher)",), "update" if script.before else "create", "drift", terms=_RUNTIME)
            )

    files = [OwnFile(folder / BUNDLE_FILE, found, wanted, 0o600), script]
    if plan.command != "rollback":
        files.append(OwnFile(folder / ADMIN_MARKER, read_bytes(folder / ADMIN_MARKER), None, None))
    if has_moved and (old := gateway_folder(machine, Places(machine.home).path(workspace.record.manifest))) != folder:
        files += [OwnFile(old / file.path.name, read_bytes(old / file.path.name), None, None) for file in files]
    aliases, clashes = _aliases(workspace, script.path, alias, last.alias)
    files += aliases
    if alias is not None and alias == last.alias and not has_moved and aliases[0].before != aliases[0].after:
        changes.append(
            EntryChange(("(launcher)",), "update" if aliases[0].before else "create", "drift", terms=_RUNTIME)
        )
    return replace(
        plan,
        diagnostics=(*plan.diagnostics, *clashes),
        record=plan.record.model_copy(update={"served": served}),
        served=tuple({change.path: change for change in changes}.values()),
        own_files=tuple(file for file in files if file.before != file.after),
    )


def is_served_by_main_checkout(plan: Plan) -> bool:
    """Whether this worktree's entries get, from what the main checkout applied, just what the plan would serve."""
    machine, manifest = plan.workspace.machine, plan.workspace.manifest_path
    if (lender := lender_of(manifest)) is None or plan.record.served is None:
        return False
    lent = stored_bundle(_parsed(read_bytes(gateway_folder(machine, lender) / BUNDLE_FILE)))
    return lent is not None and lent.for_worktree(str(manifest)) == stored_bundle(plan.record.served.bundle)


def alias_file(machine: Machine, alias: str) -> Path:
    return machine.home / LAUNCHERS / alias


def _aliases(
    workspace: Workspace, launcher: Path, alias: str | None, last: str | None
) -> tuple[list[OwnFile], list[Diagnostic]]:
    """The file that leads from a name which every machine shares to this machine's launcher."""
    machine, wanted = workspace.machine, dict[Path, tuple[str | None, int]]()
    others = {
        record.served.alias: record
        for owner, record in workspace.records.items()
        if owner != workspace.owner and record.served and Places(machine.home).path(record.manifest).exists()
    }
    if alias is not None:
        script = f'#!/bin/sh\n# Written by `agentform apply`.\nexec {shlex.quote(str(launcher))} "$@"\n'
        path, is_pointer = alias_file(machine, alias), alias.endswith(POINTER_SUFFIX)
        wanted[path] = (str(launcher.with_name(BUNDLE_FILE)), 0o600) if is_pointer else (script, 0o700)
        if not path.is_relative_to(workspace.store.root):  # Which keeps itself out of git.
            wanted[path.with_name(".gitignore")] = ("*\n", 0o600)
    if last not in (None, alias, *others):
        wanted[alias_file(machine, str(last))] = (None, 0o600)
    files = [
        OwnFile(path, read_bytes(path), None if text is None else os.fsencode(text), mode)
        for path, (text, mode) in wanted.items()
    ]
    if alias is None or alias not in others:
        return files, []
    message = f"the tracked entries of this manifest and of {others[alias].manifest} would start the same launcher"
    return files, [error("name-taken", message, "Give this one a `name`.", Location(str(workspace.manifest_path)))]


def bundle_value(bundle: Bundle, *, needed: bool) -> Value:
    return json.loads(bundle.dump()) if needed or bundle.servers else None


def _only_gains_hints(last: Value, bundle: Value) -> bool:
    """The names of disabled servers only improve a message, so an earlier release's bundle is in sync without them."""
    if not (is_map(last) and is_map(bundle)) or "disabled" in last:
        return False
    return same({key: value for key, value in bundle.items() if key != "disabled"} | {"version": last["version"]}, last)


def _parsed(data: bytes | None) -> Value:
    try:
        return json.loads(data or b"null")
    except (ValueError, RecursionError):
        return None


def _visible(bundle: Value) -> dict[tuple[Terms, str], dict[str, Value]]:
    """By kind and name, the settings of each server and skill that the runtime serves, and the gateway's own."""
    servers = lookup(bundle, ("servers",))
    listed = [each for each in servers if is_map(each) and each.get("routes")] if is_list(servers) else []
    visible = {(_SERVER, str(each.get("name"))): without_defaults(each, of_server=True) for each in listed}
    for settings in visible.values():
        # As a map it would be masked by its secret names, and whoever reviews a plan must see what will run.
        if is_map(commands := settings.get("env_from")):
            settings["env_from"] = [f"{command} (gives {name})" for name, command in commands.items()]
        if is_map(pinned := settings.get("pinned")):
            short = str(digest(repr(sorted(pinned.items())).encode()))[:8]
            tools = f"{len(pinned)} tool{'s' * (len(pinned) != 1)} ({short})"
            settings["pinned"] = tools if pinned else "no tools, so all count as new until `agentform lock`"
    own = without_defaults(bundle, of_server=False) if is_map(bundle) else {}
    for skill in own.pop("skills", ()):
        visible[_SKILL, f"(skill {skill['name']})"] = {
            "agents": skill["agents"],
            "text": str(digest(repr(skill).encode()))[:8],
        }
    if is_list(policies := own.get("policies")):
        own["policies"] = [each for each in policies if lookup(each, ("match",))]
    own = {key: value for key, value in own.items() if value != []}
    return (
        visible | ({(_RUNTIME, "(settings)"): own} if visible and own else {}) | _of_hooks(lookup(bundle, ("hooks",)))
    )


def _of_hooks(section: Value) -> dict[tuple[Terms, str], dict[str, Value]]:
    if not is_map(section):
        return {}
    rows: dict[str, dict[str, Value]] = {}
    for script in section.get("scripts", ()):
        run = f"{script.get('program', '')} {script['line']}".strip()
        shown = {key: value for key, value in script.items() if key not in ("name", "program", "line")}
        rows[f"(hook {script['name']})"] = {"run": run, **shown}
    rules = list(map(_in_words, section.get("policies", ())))
    dialects = str(digest(json.dumps(section.get("agents"), sort_keys=True).encode()))[:8]
    own = {
        "policies": rules,
        "breakers": section.get("breakers"),
        "agents": f"{', '.join(section.get('agents', ()))} ({dialects})",
    }
    rows["(the agents' own tools)"] = {key: value for key, value in own.items() if value}
    return {(_HOOK, name): row for name, row in rows.items()}


def _in_words(policy: dict[str, Value]) -> str:
    approval = {True: "approve", False: "do not approve", None: None}[policy.get("auto_approve")]
    said = " and ".join(filter(None, (policy.get("access"), approval)))
    return f"{said} {policy['subject']}: {policy['pattern']}" + "".join(f" ({a})" for a in policy.get("agents", ()))


def _differences(actual: Value, wanted: Value, last: Value, undoing: bool) -> Iterator[EntryChange]:
    if same(actual, wanted):
        return
    now, then, before = _visible(actual), _visible(wanted), _visible(last)
    for row in {**then, **now}:
        old, new = flatten(now.get(row, {})), flatten(then.get(row, {}))
        cause: Cause = "undo" if undoing else "drift" if same(before.get(row), then.get(row)) else "manifest"
        fields = tuple(
            FieldChange(key, old.get(key, ABSENT), new.get(key, ABSENT), cause)
            for key in {**new, **old}
            if not same(old.get(key, ABSENT), new.get(key, ABSENT))
        )
        if fields:
            action = "update" if old and new else "create" if new else "delete"
            yield EntryChange(row[1:], action, cause, fields, (then.get(row), before.get(row)), terms=row[0])


def _search_path(bundle: Value, last: Served) -> str:
    """PATH differs from shell to shell, so the recorded one stays for as long as it does its job."""
    if last.search_path and same(last.bundle, bundle):
        commands: set[str] = {
            server["command"] for server in bundle["servers"] if server["routes"] and server["command"]
        }
        if all(shutil.which(command, path=last.search_path) or not shutil.which(command) for command in commands):
            return last.search_path
    folders = os.environ.get("PATH", "").split(os.pathsep)
    return os.pathsep.join(dict.fromkeys(filter(os.path.isabs, folders)))


def _launcher(workspace: Workspace, bundle: Path, search_path: str) -> Launcher:
    machine = workspace.machine
    return Launcher(
        python=sys.executable,
        interpreter=os.path.realpath(sys.executable),
        runtime=RUNTIME_FILE,
        bundle=str(bundle),
        cache=str(cache_folder(machine)),
        manifest=str(workspace.manifest_path),
        search_path=search_path,
        home=str(machine.home),
        relocations={"XDG_STATE_HOME": state} if (state := machine.env.get("XDG_STATE_HOME")) else {},
    )
