"""One writing command: take the lock, undo what a killed one left, plan, and only then write."""

from collections.abc import Callable, Generator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

from ...schema.diagnostics import Location, Refusal, error, refuse_on_errors
from ..engine.plan import ONLY_COPY, Plan
from ..workspace.host import Options, own_folders, state_folder, this_machine
from ..workspace.store import Store
from . import disk
from .recovery import undo


@contextmanager
def writing(options: Options, make_plan: Callable[[], Plan], on_recovery: Callable[[str], None]) -> Generator[Plan]:
    """A plan without errors, which no other agentform can outdate until the block ends."""
    machine = this_machine(options.home)
    store = Store(state_folder(machine))
    for folder in own_folders(machine).values():
        if folder.is_dir():  # An older release may have made it.
            with suppress(OSError):
                disk.make_own_folder(folder)
    with ExitStack() as held:
        if not store.root.exists():
            # A first run that is refused, or has nothing to do, leaves not even a state folder behind.
            plan = make_plan()
            _refuse_unsafe(plan)
            if plan.has_work:
                held.enter_context(_locked(store))
            if not (store.journal.exists() or store.records()):
                yield plan
                return
            held.close()
        held.enter_context(_locked(store))
        if store.journal.exists() and (notice := undo(store, machine.home)) is not None:
            on_recovery(notice)
        plan = make_plan()
        _refuse_unsafe(plan)
        yield plan


def _refuse_unsafe(plan: Plan) -> None:
    refuse_on_errors(plan.workspace.obstacles())
    refuse_on_errors(replace(each, severity="error") if each.code == ONLY_COPY else each for each in plan.diagnostics)


@contextmanager
def _locked(store: Store) -> Generator[None]:
    """The system drops this lock when its process dies, so a kill never leaves it stuck."""
    from filelock import FileLock, Timeout

    lock = FileLock(store.root / "apply.lock", blocking=False, mode=disk.PRIVATE_FILE)
    try:
        disk.make_own_folder(store.root)
        lock.acquire()
    except Timeout:
        remedy = "Wait for it to finish, or answer its question, and try again."
        raise Refusal(error("locked", "another agentform apply is in progress", remedy)) from None
    except OSError as problem:
        message = f"cannot write agentform's state: {problem.strerror}"
        remedy = "Make this folder writable, or set XDG_STATE_HOME."
        raise Refusal(error("write-failed", message, remedy, Location(str(store.root)))) from None
    try:
        yield
    finally:
        lock.release()
