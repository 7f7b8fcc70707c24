"""Lived-in homes and projects, each one command away from a change to several files."""

import json
import os
import shutil
import stat
from dataclasses import dataclass
from pathlib import Path

from support import Sandbox
from support.faults import Launcher, Step

APPLY, DESTROY, ROLLBACK = ("apply", "--yes"), ("destroy", "--yes"), ("rollback", "--yes")
FIRST = {"files": {"command": "files-mcp", "args": ["one"]}, "old": {"command": "old-mcp"}}
SECOND = {"files": {"command": "files-mcp", "args": ["two"]}, "new": {"command": "new-mcp"}}
AGENTS = {"user": ["claude-code", "codex", "goose", "cursor"], "project": ["claude-code", "codex", "cursor"]}
CLAUDE = '{\n  "numStartups": 1,\n  "mcpServers": {\n    "mine": {"command": "mine"}\n  }\n}\n'


def state(box):
    return box.home / ".local/state/agentform"


def furnish(box, scope="user"):
    """A private JSON file, a linked TOML one, YAML where the scope has it, and nothing yet for Cursor."""
    base = box.home if scope == "user" else box.folder
    claude = box.write(base / (".claude.json" if scope == "user" else ".mcp.json"), CLAUDE)
    claude.chmod(0o600)
    (base / ".codex").mkdir()
    (base / ".codex/config.toml").symlink_to(box.write(box.folder / "codex.toml", '# mine\nmodel = "o3"\n'))
    if scope == "user":
        box.write(".config/goose/config.yaml", "# mine\nGOOSE_MODEL: x\n")
    declare(box, FIRST, scope)
    return claude


def declare(box, servers, scope="user"):
    box.manifest({"scope": scope, "agents": AGENTS[scope], "servers": servers})


def tree(root):
    """Each path's mode, and its bytes, its link's target, or None for a folder. Parents come first."""
    found = {}
    for entry in os.scandir(root):
        mode = stat.S_IMODE(entry.stat(follow_symlinks=False).st_mode)
        if entry.is_symlink():
            found[entry.path] = mode, os.readlink(entry)
        elif entry.is_dir():
            found |= {entry.path: (mode, None), **tree(entry.path)}
        else:
            with open(entry.path, "rb", buffering=0) as file:
                found[entry.path] = mode, file.read()
    return found


def restore(root, saved):
    now = tree(root)
    for path, found in now.items():
        if saved.get(path) != found and os.path.lexists(path):
            (shutil.rmtree if found[1] is None else os.unlink)(path)
    for path, (mode, content) in saved.items():
        if os.path.lexists(path):
            continue
        if isinstance(content, str):
            os.symlink(content, path)
            continue
        os.mkdir(path) if content is None else Path(path).write_bytes(content)
        os.chmod(path, mode)


def wrecks(box, launcher, *command, before_step=lambda step: None, code=0):
    """Each step, with the files that a kill there leaves. The command waits at a step, and a kill runs no code of its
    own, so these are the files as they are at that moment; one run gives them all. A test compares with real kills."""
    found = []

    def look(step):
        found.append((step, tree(box.home.parent)))
        return before_step(step)

    launcher.run(*command, before_step=look, code=code)
    return found


def settled(box, files=None):
    """All that must be equal after equal work: everything but what a state folder always has, and times."""
    fixtures = (state(box) / "apply.lock", state(box) / ".gitignore", state(box), *state(box).parents)
    ignored = set(map(str, fixtures))
    return {
        path: found[0] if path.endswith("generation.json") else found
        for path, found in (files or tree(box.home.parent)).items()
        if path not in ignored
    }


def agent_writes(path, change, *, in_place=False):
    """As Claude Code does: read it all, change a little, and write it all in its own style."""
    value = json.loads(path.read_text())
    change(value)
    target = path if in_place else path.with_name("agent.tmp")
    target.write_text(json.dumps(value, indent=4))
    target.chmod(stat.S_IMODE(path.stat().st_mode))
    target.replace(path)


@dataclass
class Scene:
    box: Sandbox
    launcher: Launcher
    command: tuple[str, ...]
    claude: Path
    start: dict
    old: dict
    new: dict
    steps: list[Step]

    @classmethod
    def rehearse(cls, box, launcher, scope, work):
        claude = furnish(box, scope)
        if work != "first":
            launcher.run(*APPLY, code=0)
            declare(box, SECOND, scope)
        if work == "rollback":
            launcher.run(*APPLY, code=0)
        command = {"destroy": DESTROY, "rollback": ROLLBACK}.get(work, APPLY)
        start, old = tree(box.home.parent), settled(box)
        steps = launcher.run(*command, code=0).steps
        return cls(box, launcher, command, claude, start, old, settled(box), steps)

    @property
    def commit(self):
        """The number of the step that makes the work stand."""
        return next(s.number for s in self.steps if s.call == "rename" and s.path.parent.name == "generations")

    def wrecks(self):
        restore(self.box.home.parent, self.start)
        return wrecks(self.box, self.launcher, *self.command)

    def play(self, before_step, code=None):
        restore(self.box.home.parent, self.start)
        return self.launcher.run(*self.command, before_step=before_step, code=code)
