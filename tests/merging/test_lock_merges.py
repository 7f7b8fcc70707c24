"""Two people change a lock, real git merges it, and the result must hold both sets of changes."""

import copy
import hashlib
import os
import random
import subprocess
from collections import Counter

import pytest

from agentform.compiler.workspace.git.lock_file import open_lock, read_lock
from agentform.schema.diagnostics import Refusal
from agentform.schema.stored.lock import Lock, LockSection
from support import git

MERGES = int(os.environ.get("AGENTFORM_MERGES", "60"))
FIRST_SEED = int(os.environ.get("AGENTFORM_SEED", "0"))
KINDS = ("skill", "pin", "tool", "entry")


def digest(rng):
    return hashlib.sha1(rng.randbytes(8)).hexdigest()


def changed(rng, kind, old):
    """A world maps (kind, name) to that thing's state, or to None."""
    if old is not None and rng.random() < 0.4:
        return "removed" if kind == "skill" and old != "removed" else None
    return (rng.randrange(1, 4), digest(rng))


def section_of(world):
    tables = {"skills": {}, "tombstones": {}, "pins": {}, "servers": {}}
    entries, views = [], []
    for (kind, name), state in sorted(world.items(), key=lambda item: item[0]):
        if state == "removed":
            tables["tombstones"][name] = {"folder": f"skills/{name}"} if name < "n" else {}
        elif state and kind == "skill":
            tables["skills"][name] = {"version": str(state[0]), "digest": state[1], "files": {"SKILL.md": state[1]}}
            views.append({"path": f".claude/skills/{name}", "node": {"kind": "link", "content": f"../../{name}"}})
        elif state and kind == "pin":
            tables["pins"][f"https://git.example.com/{name}#main"] = {"commit": state[1]}
        elif state and kind == "tool":
            server = tables["servers"].setdefault("one" if name < "n" else "two", {"tools": {"always": {}}})
            server["tools"][name] = {"description": state[1], "inputSchema": {"type": "object"}}
        elif state:
            entries.append({"path": ["mcpServers", name], "value": {"command": "npx", "args": ["-y", state[1]]}})
    if any(kind == "tool" for kind, _ in world):
        tables["servers"] = {name: tables["servers"].get(name, {"tools": {"always": {}}}) for name in ("one", "two")}
    files = [{"paths": [name], "format": "json", "entries": entries} for name in (".cursor/mcp.json", ".mcp.json")]
    owns = {"files": files if entries else [], "views": views}
    return LockSection.model_validate({**tables, "owns": owns if ("entry", "") in world else {}})


def worlds(rng):
    """The base, each side, and both together. The sides change different things, or one thing in the same way."""
    kinds = rng.sample(KINDS, rng.randint(1, 4))
    things = [(kind, "".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=5))) for kind in kinds for _ in range(10)]
    share = rng.choice((0.1, 0.4, 0.8))
    base = {thing: changed(rng, thing[0], None) if rng.random() < share else None for thing in things}
    base |= {("entry", ""): None} if "entry" in kinds else {}
    ours, theirs, both = (copy.copy(base) for _ in range(3))
    for index, thing in enumerate(rng.sample(things, rng.randint(2, 5))):
        both[thing] = changed(rng, thing[0], base[thing])
        for side in (ours, theirs) if rng.random() < 0.15 else ((ours, theirs)[index % 2],):
            side[thing] = both[thing]
    return base, ours, theirs, both


def attempt(folder, *args):
    return subprocess.run(["git", *args], cwd=folder, capture_output=True).returncode == 0


def brought_together(folder, rng, texts):
    """Whether git alone managed."""
    path, way = folder / "agentform.lock", rng.choice(("merge", "rebase", "stash"))
    git(folder, "init", "-qb", "main")
    with (folder / ".git/config").open("a") as config:
        config.write(f"[merge]\nconflictStyle = {rng.choice(('merge', 'diff3', 'zdiff3'))}\n")
        config.write(f"[core]\nautocrlf = {rng.choice(('false', 'true'))}\n")

    def save(text, *command):
        path.write_bytes(text) if text else path.unlink(missing_ok=True)
        git(folder, "add", "-A")
        git(folder, *command or ("commit", "--allow-empty", "-qm", digest(rng)))

    base, ours, theirs = texts
    save(base)
    if way == "stash" and theirs != base:
        save(theirs, "stash")
        save(ours)
        return attempt(folder, "stash", "pop")
    git(folder, "branch", "other")
    save(ours)
    git(folder, "checkout", "-q", "other")
    save(theirs)
    return attempt(folder, "rebase" if way == "rebase" else "merge", "main")


def in_order(section):
    """Git may put two new rows in either order."""
    data = section.model_dump()
    for holder, name in [(data["owns"], "views"), *((file, "entries") for file in data["owns"]["files"])]:
        holder[name] = sorted(holder[name], key=lambda each: each["path"])
    return data


def test_independent_changes_all_survive(box):
    outcomes = Counter()
    for seed in range(FIRST_SEED, FIRST_SEED + MERGES):
        rng, folder = random.Random(seed), box.home / str(seed)
        folder.mkdir()
        path, manifest = folder / "agentform.lock", folder / "agentform.yaml"
        *sides, both = map(section_of, worlds(rng))
        is_clean = brought_together(folder, rng, [Lock().dump_with(manifest, side) for side in sides])
        stages = ["stopped"]
        if path.exists() and b"<<<<<<<" in path.read_bytes() and (folder / ".git/MERGE_HEAD").exists():
            stages += ["add -A", "commit -m markers"]
        for stage in stages:
            if stage != "stopped":
                git(folder, *stage.split())
            _, lock, unmerged = read_lock(path)
            assert in_order(lock.section(manifest)) == in_order(both), f"seed {seed}, {stage}"
            assert not (unmerged and unmerged.clashes), f"seed {seed}"
        outcomes["git" if is_clean and not unmerged else "mended" if is_clean else "merged"] += 1
    print(dict(outcomes))
    assert outcomes["git"] and outcomes["merged"]


def lock_of(rows):
    return b'{\n"version": 1,\n"manifests": {\n"m": {\n' + rows.encode() + b"\n}\n}\n}\n"


def tombstone(name, version="1"):
    return f'"{name}": {{\n"version": "{version}"\n}}'


A, B, C = map(tombstone, "abc")


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
@pytest.mark.parametrize(
    ("rows", "names"),
    [
        (f"<<<<<<< HEAD\n{A},\n{B}\n=======\n{C}\n>>>>>>> x", "abc"),
        (f"<<<<<<< HEAD\n{A},\n{B}\n||||||| base\n{A}\n=======\n{C}\n>>>>>>> x", "bc"),
        (f"{A}\n{B}", "ab"),
        (f"{A},\n{B},", "ab"),
        (f"{A},\n{B},\n{A}", "ab"),
        (f'{A}\n}},\n"tombstones": {{\n{B}', "ab"),
    ],
    ids=["no base", "base", "no comma", "last comma", "row twice", "table twice"],
)
def test_the_text_alone_is_enough(box, rows, names, line_end):
    text = lock_of(f'"tombstones": {{\n{rows}\n}}').replace(b"\n", line_end)
    lock, unmerged = open_lock(text, box.folder / "agentform.lock")
    assert list(lock.manifests["m"].tombstones) == list(names)
    assert unmerged.clashes == ()


def test_two_rows_of_one_name_clash(box):
    _, unmerged = open_lock(lock_of(f'"tombstones": {{\n{A},\n{tombstone("a", "2")}\n}}'), box.folder)
    assert [(each.name, each.ours, each.theirs) for each in unmerged.clashes] == [
        ("a", "removed version 1", "removed version 2")
    ]


def test_an_entry_that_is_owned_twice_is_folded(box):
    entry = '{"path": ["mcpServers", "a"], "value": {"command": "a"}}'
    text = lock_of(f'"owns": {{"files": [{{"paths": ["f"], "format": "json", "entries": [{entry}, {entry}]}}]}}')
    lock, unmerged = open_lock(text, box.folder)
    assert unmerged and len(lock.manifests["m"].owns.files[0].entries) == 1


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (lock_of(f'"tombstones": {{\n<<<<<<< HEAD\n{A}\n}}'), "damaged"),
        (lock_of(f'"tombstones": {{\n{A}'), "damaged"),
        (b'{\n<<<<<<< HEAD\n"version": 1\n=======\n"version": 99\n>>>>>>> x\n}\n', "newer-format"),
    ],
)
def test_what_cannot_be_read_is_still_refused(box, text, code):
    with pytest.raises(Refusal) as refusal:
        open_lock(text, box.folder)
    assert refusal.value.diagnostics[0].code == code
