"""A scratch home that leads to an agent's real files, so that its settings can differ while the user's stay."""

import os
import shutil
import sys
from pathlib import Path

from ...compiler.workspace.links import can_make_links
from ...targets.formats.document import Document
from ...targets.formats.edits import Put
from ...targets.spec.asking import BorrowedHome
from ...targets.spec.machine import Machine


def furnish(scratch: Path, home: BorrowedHome, machine: Machine) -> None:
    real = machine.folder(home.variable)
    settings = real / home.settings
    beside = (each for each in settings.parent.glob("*") if each != settings and each.name not in home.withheld)
    (scratch / home.settings).parent.mkdir(parents=True)
    for each in filter(Path.exists, (*beside, *(real / name for name in home.also_read))):
        _link(scratch / each.relative_to(real), each)
    document = Document.parse(settings.read_bytes() if settings.exists() else b"{}", home.format)
    changed = document.edit([Put(tuple(key.split(".")), value) for key, value in home.changes.items()])
    (scratch / home.settings).write_bytes(changed.encode())


def _link(link: Path, target: Path) -> None:
    """A file is never copied, since the agent may renew a server's login in it. None of these needs a privilege."""
    if sys.platform != "win32":
        link.symlink_to(target)
    elif not target.is_dir():
        os.link(target.resolve(), link)
    elif can_make_links(relative=False):
        import _winapi

        _winapi.CreateJunction(str(target), str(link))
    else:
        shutil.copytree(target, link)
