"""Pinned programs from PyPI and conda-forge, installed on first use into a cache folder and never globally."""

import shutil
import subprocess
import tempfile

import pytest
from filelock import FileLock

from .npm_cache import CACHE, INSTALL_ENV


def conda_folder(name, *packages, platform=()):
    if (micromamba := shutil.which("micromamba", path=INSTALL_ENV["PATH"])) is None:
        pytest.skip("this needs micromamba")
    return installed(
        name, lambda folder: run(micromamba, "create", "-qy", "-p", folder, *platform, "-c", "conda-forge", *packages)
    )


def python_program(name, requirement, command):
    """With a Python of its own, since some need a newer one than agentform does."""
    python = conda_folder("python-3.12", "python=3.12", "pip") / "bin/python"

    def install(folder):
        run(python, "-m", "venv", folder)
        run(folder / "bin/pip", "install", "--quiet", requirement)

    return installed(name, install) / "bin" / command


def installed(name, install):
    folder = CACHE / name
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / f"{name}.lock"):
        if not (folder / "installed").exists():
            shutil.rmtree(folder, ignore_errors=True)
            install(folder)
            (folder / "installed").touch()
    return folder


def run(*command, env=None):
    with tempfile.TemporaryDirectory() as scratch:
        options = {"env": env or INSTALL_ENV, "cwd": scratch, "stdin": subprocess.DEVNULL, "timeout": 1800}
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", **options)
    if done.returncode:
        pytest.fail(f"{command[0]} failed:\n{done.stdout}{done.stderr}", pytrace=False)
