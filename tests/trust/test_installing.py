"""The last commit, installed as a stranger would: into a clean environment, away from the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from trust.installing import GIT_URL, add_through, entry, needs_a_checkout, pip, succeed, wheel_of_head

from support import LAYERS, ROOT, git, posix_only

pytestmark = [pytest.mark.agents, posix_only, needs_a_checkout]


def install(folder, requirement):
    succeed(sys.executable, "-m", "venv", folder)
    pip(folder / "bin/python", "install", "--no-compile", "-c", ROOT / "constraints.txt", requirement)
    return folder / "bin/agentform"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return wheel_of_head(tmp_path_factory.mktemp("wheel"))


def test_the_wheel_has_every_module_template_and_type_marker(wheel):
    source = git(ROOT, "ls-tree", "-r", "--name-only", "HEAD", *LAYERS).splitlines()
    assert {f"{layer}/py.typed" for layer in LAYERS} < set(source)
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert held == {f"agentform/{name}" for name in (*source, "plugin/__init__.py", "plugin/skills/agentform/SKILL.md")}


def test_a_wheel_and_then_a_git_url_elsewhere(box, wheel, tmp_path, monkeypatch):
    first = install(tmp_path / "first", wheel)
    monkeypatch.setenv("PATH", f"{first.parent}{os.pathsep}{os.defpath}")
    assert "42" in succeed(first, "demo")
    servers = {"demo": {"command": "agentform", "args": ["demo-server"]}}
    box.manifest({"agents": ["claude-code"], "servers": servers, "gateway": {}})
    succeed(first, "apply", "--yes")
    assert add_through(entry(box)) == "42"

    shutil.rmtree(tmp_path / "first")
    second = install(tmp_path / "second place", GIT_URL)
    assert "42" in succeed(second, "demo")
    lost = subprocess.run(entry(box), stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert lost.returncode == 127
    assert "run `agentform apply`" in lost.stderr
    assert "agentform apply" in subprocess.run([second, "doctor"], capture_output=True, text=True).stdout

    monkeypatch.setenv("PATH", f"{second.parent}{os.pathsep}{os.defpath}")
    assert add_through(entry(box)) == "42"
    succeed(second, "apply", "--yes")
    monkeypatch.setenv("PATH", os.defpath)
    assert add_through(entry(box)) == "42"
