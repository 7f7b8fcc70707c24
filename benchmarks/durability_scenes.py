"""Lived-in homes, one command away from a change to many files, and what must hold in them afterwards."""

import json
import os
import re
import shutil
import stat
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Self

from forks import Command, Ended
from measure import Home

APPLY = ("apply", "--yes")
AGENTS = ["claude-code", "codex", "goose", "cursor"]
STATE = ".local/state/agentform"
CLAUDE, CODEX, GOOSE = ".claude.json", "dotfiles/codex.toml", ".config/goose/config.yaml"
_PROMPT_KINDS = ("subagents", "commands", "rules")
_ONLY_COPY = b"notes that exist nowhere else\n"

Tree = dict[str, tuple[int, bytes | str | None]]
"""Each path's mode, and its bytes, its link's target, or None for a folder. Parents come first."""


class Failure(Exception):
    """A promise was broken."""


def require(holds: object, broken: str) -> None:
    if not holds:
        raise Failure(broken)


def run(home: Home, *arguments: str, codes: tuple[int, ...] = (0,)) -> Ended:
    ended = Command(home, *arguments).wait()
    require(ended.code in codes, f"`{' '.join(arguments)}` exited with {ended.code}: {ended.said[-600:]}")
    return ended


def manifest(version: int, **more: object) -> str:
    """The second version changes, adds and drops servers, moves one behind a gateway, and copies its skills."""
    servers = {
        "files": {"command": "files-mcp", "args": [f"v{version}"], "route": "direct"},
        f"only-in-{version}": {"command": "other-mcp", "env": {"LEVEL": "info"}},
    }
    skills = {"sources": ["./skills"], "mode": "link" if version == 1 else "copy"}
    common = {"version": 1, "name": "bench", "agents": AGENTS, "servers": servers, "skills": skills}
    common |= {kind: [f"./{kind}-{version}"] for kind in _PROMPT_KINDS} | {
        "plugins": ["./plugin"],
        "settings": {"claude-code": {"model": f"model-{version}"}, "codex": {"model_verbosity": f"level-{version}"}},
        "hooks": {"log": {"event": "turn_end" if version == 1 else "session_start", "run": "true"}},
        "policies": [{"shell": f"rm -r{'f' * version}*", "access": "deny", "accept_gap": ["goose"]}],
    }
    return json.dumps(common | ({"gateway": {}} if version == 2 else {}) | more, indent=1)


def furnish(home: Home) -> None:
    """A private JSON file, a linked TOML one, YAML, Markdown, nothing yet for Cursor, and a folder in the way."""
    projects = {f"/code/{number}": {"history": ["Fix the test"] * 5} for number in range(100)}
    home.write(CLAUDE, json.dumps({"mcpServers": {"mine": {"command": "mine"}}, "projects": projects}, indent=2))
    (home.path / CLAUDE).chmod(0o600)
    home.write(CODEX, '# My settings\nmodel = "o3"\n\n[mcp_servers.mine]\ncommand = "mine"  # keep\n')
    (home.path / ".codex").mkdir()
    (home.path / ".codex/config.toml").symlink_to(home.path / CODEX)
    home.write(GOOSE, "# My settings\nGOOSE_MODEL: x\n")
    home.write(".claude/CLAUDE.md", "My own rules.\n")
    home.write(".claude/skills/one/notes.txt", _ONLY_COPY.decode())
    home.write("rules.md", "Be brief.\n")
    for name in ("one", "two"):
        home.write(f"skills/{name}/SKILL.md", f"---\nname: {name}\ndescription: Does it.\n---\nSteps.\n")
    for kind, version in product(_PROMPT_KINDS, (1, 2)):
        home.write(f"{kind}-{version}/{kind}.md", f"---\ndescription: Does it.\n---\nThe steps of {version}.\n")
    home.write(".claude/settings.json", '{"theme": "dark", "permissions": {"deny": ["Bash(mine)"]}}\n')
    home.write("plugin/.claude-plugin/plugin.json", '{"name": "pack"}')
    home.write("plugin/skills/three/SKILL.md", "---\nname: three\ndescription: Does it.\n---\nSteps.\n")
    home.write("agentform.yaml", manifest(1, instructions="./rules.md"))


def tree(root: Path, within: str = "") -> Tree:
    found: Tree = {}
    for entry in os.scandir(root / within):
        name, mode = os.path.join(within, entry.name), stat.S_IMODE(entry.stat(follow_symlinks=False).st_mode)
        if entry.is_symlink():
            found[name] = mode, os.readlink(entry)
        elif entry.is_dir():
            found |= {name: (mode, None), **tree(root, name)}
        else:
            found[name] = mode, Path(entry).read_bytes()
    return found


def restore(home: Home, saved: Tree) -> None:
    for name, found in tree(home.path).items():
        if saved.get(name) != found and os.path.lexists(path := home.path / name):
            shutil.rmtree(path) if found[1] is None else path.unlink()
    for name, (mode, content) in saved.items():
        if os.path.lexists(path := home.path / name):
            continue
        if isinstance(content, str):
            path.symlink_to(content)
        else:
            path.mkdir() if content is None else path.write_bytes(content)
            path.chmod(mode)


def settled(home: Home) -> Tree:
    """All that must be equal after equal work. The history holds times, and the archive's folders are dated."""
    always_made = f"{STATE}/apply.lock", f"{STATE}/.gitignore"
    return {
        re.sub(r"archive/[\d-]{10}", "archive/DATE", name): found
        for name, found in tree(home.path).items()
        if "/generations/" not in name and not any(kept.startswith(name) for kept in always_made)
    }


def require_equal(found: Tree, wanted: Tree, what: str) -> None:
    differing = sorted(name for name in found.keys() | wanted.keys() if found.get(name) != wanted.get(name))
    require(not differing, f"{what}: {', '.join(differing[:5])}")


@dataclass(frozen=True)
class Scene:
    home: Home
    command: tuple[str, ...]
    start: Tree
    old: Tree
    new: Tree
    generations: int

    @classmethod
    def rehearse(cls, home: Home, work: str) -> Self:
        """`work` is first, update, rollback or destroy."""
        restore(home, {})
        furnish(home)
        if work != "first":
            run(home, *APPLY)
            home.write("agentform.yaml", manifest(2))
        if work in ("rollback", "destroy"):
            run(home, *APPLY)
        command = (work, "--yes") if work in ("rollback", "destroy") else APPLY
        start, old, before = tree(home.path), settled(home), generations(home)
        run(home, *command)
        return cls(home, command, start, old, settled(home), before)

    @property
    def has_journal(self) -> bool:
        return (self.home.path / STATE / "journal").exists()

    @property
    def is_committed(self) -> bool:
        return generations(self.home) > self.generations

    def require_whole_files(self) -> Tree:
        """What an agent that starts now would find: each file old or new, never a part."""
        now = settled(self.home)
        for name in self.old.keys() | self.new.keys():
            # These are replaced by two renames, so they may be missing.
            is_view = re.search("/(skills|agents|commands|rules)/", name) is not None
            versions = [self.old.get(name), self.new.get(name), *[None] * is_view]
            require(name.startswith(STATE) or now.get(name) in versions, f"{name} is neither old nor new")
        require(any(content == _ONLY_COPY for _, content in now.values()), "the user's notes are gone")
        return now


def generations(home: Home) -> int:
    return len(list((home.path / STATE).glob("manifests/*/generations/*")))
