import gc
import itertools
import os
import signal

import pytest

from support import Sandbox

KEPT = {"PATH", "SYSTEMROOT", "COMSPEC", "PATHEXT", "TEMP", "TMP", "TMPDIR", "PYTEST_CURRENT_TEST"}
_NUMBERS = itertools.count()

# A shell starts background jobs with Ctrl-C ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    """The collector need not search the thousands of tests again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def box(tmp_path_factory, monkeypatch):
    """Every test gets a temporary home and a clean environment, so that none can reach the real one."""
    # pytest would find the next number by listing the folders of all earlier tests.
    root = tmp_path_factory.mktemp(f"box{next(_NUMBERS)}", numbered=False).resolve()
    sandbox = Sandbox(root / "home", root / "dotfiles")
    sandbox.home.mkdir()
    sandbox.folder.mkdir()
    for name in set(os.environ) - KEPT:
        monkeypatch.delenv(name)
    clean = {"HOME": sandbox.home, "USERPROFILE": sandbox.home, "LANG": "C.UTF-8", "GIT_CONFIG_NOSYSTEM": "1"}
    for role in ("AUTHOR", "COMMITTER"):
        clean |= {f"GIT_{role}_NAME": "test", f"GIT_{role}_EMAIL": "test@example.com"}
    for name, value in clean.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(sandbox.folder)
    return sandbox
