"""Windows' Python under Wine, with this checkout's wheel installed in it."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from . import LAYERS, ROOT
from .python_cache import conda_folder, installed, run

LINKER = "x86_64-w64-mingw32-ld"
FOR_WINDOWS = ("--only-binary", ":all:", "--platform", "win_amd64", "--python-version", "3.11")
# pip reads markers as this system, so it would not fetch what only Windows needs.
PACKAGES = ("pip", "colorama", "pywin32", "tzdata", "hypothesis", "markdown-it-py", "pytest", "pytest-xdist")


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


class Wine:
    def __init__(self):
        if not (shutil.which("wine") and shutil.which(LINKER)):
            pytest.skip("this needs Debian's wine, wine64 and binutils-mingw-w64-x86-64")
        self.folder = installed("wine", self._create)
        self.python = self.folder / "prefix/drive_c/af/Scripts/python.exe"
        with tempfile.TemporaryDirectory() as scratch:
            wheel = windows_path(_wheel(Path(scratch)))
            self._require(self.python, "-m", "pip", "install", "--no-index", "--no-deps", "--force-reinstall", wheel)

    def run(self, *command, timeout=600):
        env = {
            "PATH": os.defpath,
            "HOME": str(self.folder / "home"),
            "LANG": "C.UTF-8",
            "WINEPREFIX": str(self.folder / "prefix"),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mscoree,mshtml=",
        }
        # Pipes, since Python under Wine cannot start with a Unix file as its output.
        words = ["wine", *map(str, command)]
        done = subprocess.run(words, cwd=ROOT, env=env, input=b"", capture_output=True, timeout=timeout)
        return done.returncode, (done.stdout + done.stderr).decode(errors="replace")

    def _require(self, *command):
        code, output = self.run(*command)
        assert code == 0, output

    def _create(self, folder):
        self.folder, wheels, drive = folder, folder / "wheels", folder / "prefix/drive_c"
        (folder / "home").mkdir(parents=True)
        # Python 3.12 crashes Wine 8.
        python = conda_folder("python-windows", "python=3.11", platform=("--platform", "win-64")) / "python.exe"
        pins = ("-c", ROOT / "constraints.txt")
        with tempfile.TemporaryDirectory() as scratch:
            wheel = _wheel(Path(scratch))
            run(sys.executable, "-m", "pip", "download", "-qd", wheels, *FOR_WINDOWS, *pins, wheel, *PACKAGES)
        self._require("wineboot", "-i")
        self._require("winecfg", "-v", "win10")
        # Rust's extensions import a function that Wine 8 has only under an older name.
        (exports := folder / "random.def").write_text("EXPORTS\nProcessPrng=advapi32.SystemFunction036\n")
        run(LINKER, "--shared", "-e", "0", "-o", drive / "windows/system32/bcryptprimitives.dll", exports)
        self._require(python, "-m", "venv", "--without-pip", r"C:\af")
        shutil.unpack_archive(next(wheels.glob("pip-*.whl")), drive / "af/Lib/site-packages", "zip")
        offline = ("--no-index", "--find-links", windows_path(wheels))
        self._require(drive / "af/Scripts/python.exe", "-m", "pip", "install", *offline, "agentform", *PACKAGES)


def _wheel(scratch):
    """Built from a copy, since a build leaves files beside its source."""
    for name in (*LAYERS, "plugin"):
        shutil.copytree(ROOT / name, scratch / "source" / name)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, scratch / "source")
    run(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", scratch, scratch / "source")
    return next(scratch.glob("*.whl"))
