"""A secret that `import` found pasted into an agent's file may be the only copy, so replacing it takes care."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

from .....schema.diagnostics import Diagnostic, warning
from .....schema.values import KeyPath, lookup
from ....engine.plan import ONLY_COPY, EntryChange, FileChange, Plan
from ....report.masking import strings
from ....workspace.host import real
from ..routing import Routed


def guard_pasted_secrets(plan: Plan, routed: Sequence[Routed]) -> Plan:
    workspace = plan.workspace
    pasted = {
        (real(workspace.places.path(name)), entry.path): entry.pasted
        for file in workspace.owns.files
        for entry in file.entries
        if entry.pasted
        for name in file.paths
    }
    files: list[FileChange] = []
    diagnostics = list(plan.diagnostics)
    replaces_any = False
    for file in plan.files:
        entries = list(file.entries)
        for index, entry in enumerate(entries):
            if entry.action in ("update", "delete") and (variables := pasted.get((file.path, entry.path))):
                entries[index], replaces_any = _as_intended(entry), True
                diagnostics += (
                    ()
                    if plan.forcing.covers(f"servers/{entry.path[-1]}")
                    else _obstacles(routed, file, entry.path, variables)
                )
        files.append(replace(file, entries=tuple(entries)))
    return replace(plan, files=tuple(files), diagnostics=tuple(diagnostics), keeps_backups=replaces_any)


def _as_intended(entry: EntryChange) -> EntryChange:
    """The record cannot hold the secret, so the file seems to have drifted from it."""
    return replace(entry, cause="manifest", fields=tuple(replace(each, cause="manifest") for each in entry.fields))


def _obstacles(
    routed: Sequence[Routed], file: FileChange, path: KeyPath, variables: tuple[str, ...]
) -> Iterator[Diagnostic]:
    for each in routed:
        if each.server.name != path[-1] or each.agent.id not in file.agents:
            continue
        for name in (name for name in variables if name in each.server.variables):
            if each.agent.is_desktop_app:
                why = f"{each.agent.id} does not see your shell's variables"
                remedy = f"Have the server's `env_from` fetch {name}, as from a password manager, or pass --force."
            elif not os.environ.get(name):
                why, remedy = f"{name} is not set", f"Export {name} in your shell's profile, or pass --force."
            else:
                if not any(os.environ[name] in text for text in strings(lookup(file.before.document.value, path))):
                    message = f"{name} holds another value than the secret pasted into `{path[-1]}`, which it replaces"
                    remedy = "If the pasted one is right, export that, or give the reference another name."
                    yield warning("other-secret", message, remedy, file.before.locate(path))
                continue
            message = f"apply will not replace the secret pasted into `{path[-1]}` with ${{{name}}}: {why}"
            yield warning(ONLY_COPY, message, remedy, file.before.locate(path))
