"""How much of published dotfiles `import --all` takes, and whether anything is lost on the way.

    python3 dev.py bench dotfiles stow:PATH mirror:PATH links:PATH chezmoi:PATH

Each checkout is copied and put into a scratch home as its layout would. Nothing of it is run. A file or key counts as
held if the manifest alone, applied to an empty home, gives it to the same agent.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from ..compiler.workspace.git.layouts import home_name, made_by_chezmoi
    from ..targets.formats.document import Document
else:
    from agentform.compiler.workspace.git.layouts import home_name, made_by_chezmoi
    from agentform.targets.formats.document import Document

AGENTFORM = Path(sys.executable).with_name("agentform")
FOLDERS = (".claude", ".codex", ".gemini", ".config/opencode", ".cursor", ".copilot", ".qwen", ".kiro", ".agents")
SETTINGS = (
    ".claude/settings.json",
    ".codex/config.toml",
    ".gemini/settings.json",
    ".config/opencode/opencode.json",
    ".config/opencode/opencode.jsonc",
)
PROMPTS = {"agents": "subagents", "agent": "subagents", "rules": "rules"} | dict.fromkeys(
    ("commands", "command", "prompts"), "commands"
)
INSTRUCTIONS = ("CLAUDE.md", "AGENTS.md", "GEMINI.md", "QWEN.md")
NEXT_TO_SETTINGS = ("hooks", "permissions", "permission")
"""Counted apart."""

Thing = tuple[str, str, str]
"""Kind, agent's folder and name."""


class Home:
    def __init__(self, path: Path, repository: Path) -> None:
        self.path, self.repository = path, path / "dotfiles"
        shutil.copytree(repository, self.repository, symlinks=True, ignore=shutil.ignore_patterns(".git"))
        for link in [each for each in self.repository.rglob("*") if each.is_symlink()]:
            if os.path.isabs(text := os.readlink(link)):  # It must not lead out of the scratch home.
                link.unlink()
                link.symlink_to(path / re.sub(r"^/(?:(?:Users|home)/[^/]+/)?", "", text).replace(".dotf", "dotf"))

    def run(self, *command: str | Path) -> subprocess.CompletedProcess[str]:
        env = {"HOME": str(self.path), "PATH": os.defpath, "LANG": "C.UTF-8"}
        return subprocess.run(command, cwd=self.repository, env=env, capture_output=True, text=True, check=False)

    def commit(self) -> None:
        self.run("git", "init", "-q")
        self.run("git", "add", "-Af")
        self.run("git", "-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "-qm", "Start")

    def install(self, layout: str) -> None:
        top = self.repository
        if layout == "chezmoi":
            root = top / (top / ".chezmoiroot").read_text().strip() if (top / ".chezmoiroot").exists() else top
            self._copy_as_chezmoi(root)
            return
        for folder in FOLDERS:
            bare = Path(folder).name.lstrip(".")
            patterns = {"mirror": [folder], "stow": [f"*/{folder}"], "links": [bare, f".{bare}", f".config/{bare}"]}
            for kept in (each for pattern in patterns[layout] for each in sorted(top.glob(pattern)) if each.is_dir()):
                links = {self.path / folder / each.name: each for each in kept.iterdir()}
                for link, target in ({self.path / folder: kept} if layout == "mirror" else links).items():
                    link.parent.mkdir(parents=True, exist_ok=True)
                    if not os.path.lexists(link):
                        link.symlink_to(os.path.relpath(target, link.parent))

    def _copy_as_chezmoi(self, root: Path) -> None:
        """Templates and scripts are left out, since they would have to be run."""
        for file in root.rglob("*"):
            parts = file.relative_to(root).parts
            name = "/".join(map(home_name, parts))
            is_plain = file.is_file() and not made_by_chezmoi(file.name) and not any(p[0] == "." for p in parts)
            if is_plain and name.startswith(tuple(f"{folder}/" for folder in FOLDERS)):
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, self.path / name)

    def nodes(self) -> dict[str, bytes | str]:
        """Every file and link, but for agentform's own state."""
        return {
            name: os.readlink(each) if each.is_symlink() else each.read_bytes()
            for each in self.path.rglob("*")
            if each.is_symlink() or each.is_file()
            if not (name := each.relative_to(self.path).as_posix()).startswith((".local/", ".cache/", "dotfiles/.git/"))
        }

    def seen(self) -> dict[str, bytes]:
        """What the agents find in their folders, through links too."""
        return {
            file.relative_to(self.path).as_posix(): file.read_bytes()
            for folder in FOLDERS
            for place, _, names in os.walk(self.path / folder, followlinks=True)
            for name in names
            if (file := Path(place, name)).is_file()
        }


def thing_of(path: str) -> Thing | None:
    """None for a skill's further files, for settings, which count by key, and for hidden files."""
    folder = next(each for each in FOLDERS if path.startswith(f"{each}/"))
    first, _, rest = (inside := path.removeprefix(f"{folder}/")).partition("/")
    if path in SETTINGS or "/." in f"/{inside}":
        return None
    if first == "skills":
        return ("skills", folder, Path(rest).parent.name) if re.fullmatch("[^/]+/SKILL.md", rest) else None
    if first in PROMPTS and rest.endswith((".md", ".toml", ".mdc")):
        return PROMPTS[first], folder, rest.rpartition(".")[0].removesuffix(".agent")
    return ("instructions", folder, "") if inside in INSTRUCTIONS else ("other files", folder, inside)


def leaves(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    """A list is one key."""
    if isinstance(value, dict):
        for key, member in cast(dict[str, Any], value).items():
            yield from leaves(member, (*path, key))
    else:
        yield path, json.dumps(value, sort_keys=True, default=str)


def keys_in(seen: dict[str, bytes]) -> dict[tuple[str, ...], str]:
    return {
        (name.removesuffix("c"), *path): value
        for name in SETTINGS
        if (data := seen.get(name))
        for path, value in leaves(
            tomllib.loads(data.decode()) if name.endswith(".toml") else Document.parse(data, "jsonc").value
        )
    }


def is_given(thing: Thing, given: set[Thing | None]) -> bool:
    """Agents share folders of skills, and one without commands gets a skill in their place."""
    kind, folder, name = thing
    as_skill = kind == "skills" or (kind, folder) == ("commands", ".codex")
    return thing in given or (as_skill and any(("skills", each, name) in given for each in FOLDERS))


def measure(layout: str, checkout: Path, scratch: Path, options: list[str]) -> tuple[Counter[str], Counter[str]]:
    home = Home(scratch / "first", checkout)
    home.commit()
    home.install(layout)
    nodes, before = home.nodes(), home.seen()
    faults: list[str] = []
    for command in (["import", "--all", "--write", *options], ["apply", "--yes"], ["check"]):
        done = home.run(AGENTFORM, *command)
        (scratch / f"{command[0]}.log").write_text(done.stdout + done.stderr)
        faults += [f"{command[0]} ended with {done.returncode}"] * bool(done.returncode)
    after = home.seen()
    keys, keys_after = keys_in(before), keys_in(after)
    faults += [f"changed {'.'.join(key)}" for key, value in keys.items() if keys_after.get(key) != value]
    faults += [f"changed {name}" for name, data in before.items() if name not in SETTINGS and after.get(name) != data]
    faults += [f"gained {name}" for name in after.keys() - before.keys() if thing_of(name)]

    empty = Home(scratch / "second", home.repository)
    done = empty.run(AGENTFORM, "apply", "--yes")
    (scratch / "empty.log").write_text(done.stdout + done.stderr)
    faults += [f"apply in an empty home ended with {done.returncode}"] * bool(done.returncode)
    seen = empty.seen()
    given, given_keys = set(map(thing_of, seen)), keys_in(seen)

    home.run(AGENTFORM, "destroy", "--yes")
    restored = home.nodes()
    faults += [f"destroy did not give back {name}" for name, node in nodes.items() if restored.get(name) != node]
    faults += [f"destroy left {name}" for name in restored.keys() - nodes.keys() if not name.startswith("dotfiles/")]

    rows = [(thing[0], is_given(thing, given), thing) for thing in set(map(thing_of, before)) if thing]
    rows += [
        ("hook and permission keys" if key[1] in NEXT_TO_SETTINGS else "other keys", given_keys.get(key) == value, key)
        for key, value in keys.items()
    ]
    (scratch / "not-held.log").write_text("".join(sorted(f"{kind} {what}\n" for kind, held, what in rows if not held)))
    counts = Counter(kind for kind, held, _ in rows if held), Counter(kind for kind, _, _ in rows)
    print(f"{checkout.name} ({layout}): {shares(*counts)}", *sorted(faults), sep="\n  ", flush=True)
    return counts


def shares(held: Counter[str], had: Counter[str]) -> str:
    return ", ".join(f"{kind} {held[kind]}/{had[kind]}" for kind in sorted(had))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", nargs="+", metavar="LAYOUT:PATH")
    parser.add_argument("--prefer", action="append", default=[], help="Passed on to import.")
    parser.add_argument("--keep", type=Path, help="A new folder in which the homes and logs stay.")
    given = parser.parse_args()
    held, had = Counter[str](), Counter[str]()
    with tempfile.TemporaryDirectory() as scratch:
        for layout, _, path in (each.partition(":") for each in given.checkouts):
            place = Path(given.keep or scratch).resolve() / Path(path).name
            counts = measure(layout, Path(path), place, [f"--prefer={agent}" for agent in given.prefer])
            held, had = held + counts[0], had + counts[1]
    print(f"All: {shares(held, had)}")


if __name__ == "__main__":
    main()
