import os
import sys

import pytest

from support import FIXTURES
from support.registry import StandInRegistry


@pytest.fixture
def registry():
    with StandInRegistry() as running:
        yield running


@pytest.fixture
def npm(box, monkeypatch):
    """An `npx` that serves the tools in ~/PACKAGE@VERSION.tools, and an `npm` that knows the newest of those files."""
    script = FIXTURES / "servers" / "scripted.py"
    programs = {
        "npx": f"os.execv(sys.executable, [sys.executable, '{script}', '--tools', f'{{home}}/{{sys.argv[2]}}.tools'])",
        "npm": "known = dict(name[:-6].split('@') for name in sorted(os.listdir(home)) if name.endswith('.tools'))\n"
        "if sys.argv[1] != 'outdated': sys.exit('npm error 404 Not Found')\n"
        "print(json.dumps({name: {'latest': version} for name, version in known.items()}))",
    }
    for name, code in programs.items():
        box.write(f"bin/{name}", f"#!{sys.executable}\nimport json, os, sys\nhome = '{box.home}'\n{code}\n".encode())
        (box.home / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{box.home / 'bin'}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture
def github(box):
    """Git takes GitHub's addresses to this folder."""
    folder = box.home.parent / "github"
    box.write(".gitconfig", f'[url "{folder.as_uri()}/"]\n\tinsteadOf = https://github.com/\n')
    return folder
