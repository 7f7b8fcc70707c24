"""A renamed server takes its pins along."""

from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

from ...compiler.apply import outputs
from ...compiler.apply.session import writing
from ...compiler.runtime.pinning import plan_moved_pins
from ...compiler.workspace.git.lock_file import read_lock
from ...compiler.workspace.host import Options, real
from ...schema.stored.format import dump
from ...schema.stored.lock import LOCK_NAME, Lock
from .writing import report_recovery


@contextmanager
def moving_pins(options: Options, manifest: Path, name: str, new_name: str) -> Generator[None]:
    """The block edits the manifest. This makes no generation: `rollback` would move the pins back, but not the name."""
    path = manifest.with_name(LOCK_NAME)
    if {name, new_name}.isdisjoint(read_lock(path)[1].section(manifest).servers):
        yield
        return
    with writing(options, lambda: plan_moved_pins(options, name, new_name), report_recovery) as plan:
        yield
        workspace = plan.workspace
        moved = workspace.lock.dump_with(manifest, plan.lock) or dump(Lock())
        outputs.replace(real(path), workspace.lock_bytes or b"", moved)
