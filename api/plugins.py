"""The operations on plugins. They change the manifest or the lock, never an agent's files."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..compiler.apply.outputs import replace
from ..compiler.kinds.plugins.operations import DeclaredPlugins as DeclaredPlugins
from ..compiler.kinds.plugins.operations import Update
from ..compiler.kinds.plugins.package import Plugin
from ..compiler.kinds.plugins.report import scan as scan_folder
from ..compiler.workspace.host import Options, Places, data_folder, this_machine
from ..schema.diagnostics import Diagnostic

if TYPE_CHECKING:
    from .writing import Listener


def scan(options: Options, folder: Path) -> tuple[Sequence[Plugin], Sequence[Diagnostic]]:
    return scan_folder(Path(os.path.expanduser(folder)), this_machine(options.home))


def add(
    options: Options,
    source: str,
    *,
    ref: str | None,
    path: str | None,
    plugin: str | None,
    name: str | None,
    hooks: bool,
    agents: Sequence[str],
) -> tuple[Path, Plugin]:
    text, added = DeclaredPlugins.open(options).add(
        source, ref=ref, path=path, plugin=plugin, name=name, hooks=hooks, agents=agents
    )
    replace(text.path, text.original, text.encode())
    return text.path, added


def remove(options: Options, name: str) -> tuple[Path, str]:
    """Gives the manifest, and where the plugin's data stays."""
    declared = DeclaredPlugins.open(options)
    text, plugin = declared.remove(name)
    replace(text.path, text.original, text.encode())
    machine = declared.workspace.machine
    return text.path, Places(machine.home).name(plugin.data_folder if plugin else data_folder(machine) / "plugins")


def update(options: Options, listener: "Listener", name: str | None) -> Update:
    from .writing import carry_out_result

    return carry_out_result(options, listener, lambda: DeclaredPlugins.open(options).update(name), lambda it: it.plan)
