"""What tests share: where things are, and a scratch home that the real command runs in."""

import atexit
import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
import threading
from dataclasses import dataclass
from pathlib import Path

import pytest

from .forking import Forker

ROOT = Path(__file__).resolve().parents[2]
LAYERS = ("schema", "targets", "compiler", "gateway", "api", "cli")
FIXTURES = ROOT / "fixtures"
SHARED_DATA = ROOT.parent / "shared" / "data"
AGENTFORM = Path(sys.executable).with_name("agentform.exe" if os.name == "nt" else "agentform")

needs_shared_data = pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="../shared/data is absent")
posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX modes, links or signals")


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err

    @property
    def json(self):
        return json.loads(self.out)


@dataclass
class Sandbox:
    """A home, and beside it a folder for the manifest, where commands run."""

    home: Path
    folder: Path

    def write(self, path, content):
        """Write under home (or at an absolute path). Text is dedented; bytes are exact."""
        target = self.home / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode())
        return target

    def read(self, path):
        return (self.home / path).read_bytes().decode()

    def manifest(self, content):
        """Write the manifest, from YAML text, bytes, or a dict that needs no `version`."""
        if isinstance(content, dict):
            content = json.dumps({"version": 1, **content}, indent=1, ensure_ascii=False).encode()
        return self.write(self.folder / "agentform.yaml", content)

    def run(self, *args, code=0, env=None, cwd=None, stdin="", spawn=False):
        """Run the installed command, and require this exit code (None: any) and no traceback."""
        given, cwd = {**os.environ, **(env or {})}, cwd or self.folder
        if spawn or _needs_a_start(args, given):
            command = [str(AGENTFORM), *map(str, args)]
            done = subprocess.run(
                command, cwd=cwd, env=given, input=stdin, capture_output=True, encoding="utf-8", timeout=120
            )
            result = Result(done.returncode, done.stdout, done.stderr)
        else:
            forker().start(args, cwd=cwd, env=given, stdin=stdin)
            result = Result(**forker().receive())
        assert "Traceback" not in result.text, result.text
        assert code is None or result.code == code, result.text
        return result

    def apply(self, *args, **options):
        return self.run("apply", "--yes", *args, **options)

    def snapshot(self):
        """Every file, link and folder of the user's: all but agentform's own state and cache."""
        ours = (self.home / ".local", self.home / ".cache")
        return {
            str(path): os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else None
            for root in (self.home, self.folder)
            for path in root.rglob("*")
            if not any(path.is_relative_to(folder) for folder in ours) and ".git" not in path.parts
        }


def _needs_a_start(args, env):
    """A fork cannot show what Python settles as it starts, has no pipes to serve on, and runs one command at a time."""
    return (
        not hasattr(os, "fork")
        or threading.current_thread() is not threading.main_thread()
        or args[:1] in (("serve",), ("wrap",), ("demo-server",))
        or env.get("LANG") != "C.UTF-8"
        or any(name.startswith(("PYTHON", "LC_", "TZ")) for name in env)
    )


@functools.cache
def forker(purpose=None):
    scratch = tempfile.TemporaryDirectory()
    atexit.register(scratch.cleanup)
    started = Forker(scratch.name)
    atexit.register(started.close)
    return started


def git(folder, *args):
    if os.name == "nt" and not shutil.which("git"):
        pytest.skip("needs Git for Windows, which the Wine lane lacks")
    command = ["git", "-c", "maintenance.auto=false", "-c", "core.fsync=none", *map(str, args)]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout
