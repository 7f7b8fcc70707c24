"""Past each limit, the real command refuses clearly and changes nothing, within a cap on CPU time and memory."""

import os
import sys
from pathlib import Path

import pytest

from agentform.compiler.workspace.trees import content_digest, file_digest
from support import FIXTURES
from support.caps import linux_only, run_capped

pytestmark = linux_only

MIB = 1024 * 1024
BASE = {"agents": ["claude-code", "codex", "goose"], "servers": {"a": {"command": "run"}}}
MANIFEST, LOCK, SAVED, SKILL = "agentform.yaml", "agentform.lock", "next.plan", "skills/one/SKILL.md"
JSON, TOML, YAML = "~/.claude.json", "~/.codex/config.toml", "~/.config/goose/config.yaml"
STATE = "~/.local/state/agentform/manifests/dotfiles/state.json"
SKILL_TEXT = "---\nname: one\ndescription: One.\n---\n"
WITH_SKILLS, WITH_TEXT, WITH_PLUGIN = (
    {"skills": {"sources": ["./skills"]}},
    {"instructions": "./A.md"},
    {"plugins": "./p"},
)
WITH_GUIDE = {"servers": {"a": {"command": "run", "guide": "guide.md"}}, "gateway": {}}
APPLY, REPLAY = ("apply", "--yes"), ("apply", SAVED)


def fifo(path):
    os.mkfifo(path)


def device(path):
    path.symlink_to("/dev/zero")


def sized(size, start=""):
    def make(path):
        path.write_text(start)
        os.truncate(path, size)  # Sparse, so it costs nothing.

    return make


def nested(levels):
    return "[" * levels + "]" * levels


def alias_bomb():
    return "l0: &l0 [x]\n" + "".join(f"l{n + 1}: &l{n + 1} [{', '.join([f'*l{n}'] * 10)}]\n" for n in range(9))


def chained_vars(steps, copies):
    chain = {f"v{n + 1}": f"${{var.v{n}}}" * copies for n in range(steps)}
    return {"vars": {"v0": "x", **chain}, "servers": {"a": {"command": f"${{var.v{steps}}}"}}}


def many(count, make):
    def fill(folder):
        folder.mkdir()
        for number in range(count):
            make(f"{folder}/{number}")

    return fill


def case(name, said, files=None, manifest=None, command=APPLY):
    return pytest.param(said, files or {}, manifest or {}, command, id=name)


CASES = [
    case("manifest: size", "limit of 4 MiB", {MANIFEST: sized(8 << 30)}),
    case("manifest: FIFO", "not a regular file", {MANIFEST: fifo}),
    case("manifest: device", "not a regular file", {MANIFEST: device}),
    case("manifest: FIFO, edited", "not a regular file", {MANIFEST: fifo}, command=("server", "remove", "a")),
    case("manifest: FIFO, imported into", "not a regular file", {MANIFEST: fifo}, command=("import", "--write")),
    case("manifest: size, imported into", "limit of 4 MiB", {MANIFEST: sized(8 << 30)}, command=("import", "--write")),
    case("local file: FIFO", "not a regular file", {"agentform.local.yaml": fifo}),
    case("manifest: nesting", "100", {MANIFEST: "vars: " + nested(100_000)}),
    case("manifest: aliases", "aliases expand", {MANIFEST: alias_bomb()}),
    case(
        "includes: count",
        "64 files",
        {f"{n}.yaml": "" for n in range(65)},
        {"include": [f"{n}.yaml" for n in range(65)]},
    ),
    case(
        "includes: depth", "10 deep", {f"{n}.yaml": f"include: {n + 1}.yaml" for n in range(12)}, {"include": "0.yaml"}
    ),
    case("vars: length", "1 MiB", manifest=chained_vars(12, 10)),
    case("vars: depth", "50 deep", manifest=chained_vars(2000, 1)),
    case("server: name", "64", manifest={"servers": {"a" * 65: {"command": "run"}}}),
    case("server: duration", "24", manifest={"servers": {"a": {"command": "run", "timeout": "600h"}}}),
    case("guide: size", "limit of 1 MiB", {"guide.md": sized(8 << 30)}, WITH_GUIDE),
    case("guide: FIFO", "not a regular file", {"guide.md": fifo}, WITH_GUIDE),
    case("JSON: size", "limit of 256 MiB", {JSON: sized(256 * MIB + 1)}),
    case("TOML: size", "limit of 8 MiB", {TOML: sized(8 * MIB + 1)}),
    case("YAML: size", "limit of 8 MiB", {YAML: sized(8 * MIB + 1)}),
    case("JSON: nesting", "200 levels", {JSON: f'{{"a": {nested(100_000)}}}'}),
    case("TOML: nesting", "200 levels", {TOML: f"a = {nested(100_000)}"}),
    case("YAML: nesting", "100", {YAML: f"a: {nested(100_000)}"}),
    case("YAML: aliases", "aliases expand", {YAML: alias_bomb()}),
    case("JSON: FIFO", "not a regular file", {JSON: fifo}),
    case("lock: size", "limit of 1,024 MiB", {LOCK: sized(8 << 30)}),
    case("lock: FIFO", "not a regular file", {LOCK: fifo}),
    case("lock: device", "not a regular file", {LOCK: device}),
    case("lock: nesting", "nested too deeply", {LOCK: nested(100_000)}),
    case("state: size", "limit of 1,024 MiB", {STATE: sized(8 << 30)}),
    case("state: nesting", "nested too deeply", {STATE: nested(100_000)}),
    case("saved plan: size", "limit of 1,024 MiB", {SAVED: sized(8 << 30)}, command=REPLAY),
    case("saved plan: FIFO", "not a regular file", {SAVED: fifo}, command=REPLAY),
    case("saved plan: device", "not a regular file", {SAVED: device}, command=REPLAY),
    case("saved plan: nesting", "nested too deeply", {SAVED: nested(100_000)}, command=REPLAY),
    case(
        "probe report: FIFO", "not a regular file", {"old.json": fifo}, command=("probe", "a", "--compare", "old.json")
    ),
    case("instructions: size", "limit of 1 MiB", {"A.md": sized(MIB + 1)}, WITH_TEXT),
    case("instructions: FIFO", "not a regular file", {"A.md": fifo}, WITH_TEXT),
    case("instructions: device", "not a regular file", {"A.md": device}, WITH_TEXT),
    case("skill: size", "1 GiB", {SKILL: SKILL_TEXT, "skills/one/data": sized(1024 * MIB + 1)}, WITH_SKILLS),
    case("skill: files", "20,000 files", {SKILL: SKILL_TEXT, "skills/one/data": many(20_000, Path.touch)}, WITH_SKILLS),
    case("source: folders", "20,000 folders", {"skills": many(20_001, os.mkdir)}, WITH_SKILLS),
    case("plugin: size", "1 MiB", {"p/plugin.json": sized(8 << 30)}, WITH_PLUGIN),
    case("plugin: FIFO", "plugin.json", {"p/plugin.json": fifo}, WITH_PLUGIN),
    case("plugin: nesting", "plugin.json", {"p/plugin.json": nested(100_000)}, WITH_PLUGIN),
]


def prepare(box, files, manifest):
    box.manifest(BASE | manifest)
    box.write(".claude.json", '{"theme": "dark"}')
    for name, content in files.items():
        path = box.home / name[2:] if name.startswith("~/") else box.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        content(path) if callable(content) else path.write_text(content)


def fingerprint(box):
    """Without reading anything, as some of these files have no end."""
    paths = (os.path.join(folder, name) for folder, _, names in os.walk(box.home.parent) for name in names)
    always_made = ("agentform/apply.lock", "agentform/.gitignore")
    statuses = {path: os.lstat(path) for path in paths if "/.cache/" not in path and not path.endswith(always_made)}
    return {path: (each.st_ino, each.st_size, each.st_mtime_ns) for path, each in statuses.items()}


@pytest.mark.parametrize(("said", "files", "manifest", "command"), CASES)
def test_a_limit_is_refused(box, said, files, manifest, command):
    prepare(box, files, manifest)
    before = fingerprint(box)
    result = run_capped(*command, code=1)
    assert said in result.err.replace(str(box.home.parent), "") and len(result.text) < 2000, result.text
    assert fingerprint(box) == before


@pytest.mark.parametrize(
    ("said", "content"),
    [
        pytest.param("is not a file", fifo, id="FIFO"),
        pytest.param("is not a file", device, id="device"),
        pytest.param("64 KiB", "---\nname: one\ndescription: " + "x" * MIB + "\n---\n", id="header"),
    ],
)
def test_a_skill_past_a_limit_is_skipped_with_a_warning(box, said, content):
    prepare(box, {SKILL: content, "skills/two/SKILL.md": SKILL_TEXT.replace("one", "two")}, WITH_SKILLS)
    assert said in run_capped(*APPLY).err
    assert os.listdir(box.home / ".claude" / "skills") == ["two"]


def test_a_skill_within_the_limit_is_not_held_in_memory(box):
    prepare(box, {SKILL: SKILL_TEXT, "skills/one/data": sized(600 * MIB)}, WITH_SKILLS)
    assert "one" in run_capped("plan").out


@pytest.mark.parametrize("filler", [b"x", b"\r", b"\n"])
@pytest.mark.parametrize("end", [b"", b"\r", b"\n", b"\r\n", b"\0"])
def test_a_file_read_in_pieces_has_the_digest_of_its_whole(tmp_path, filler, end):
    data = (filler * (MIB - 1) + b"\r") * 2 + end
    (path := tmp_path / "large").write_bytes(data)
    assert file_digest(path, len(data)) == content_digest(data)


def test_the_deepest_entry_that_is_allowed_survives_being_stored(box):
    text = f'{{"mcpServers": {{"a": {{"command": "mine", "deep": {nested(197)}}}}}}}'
    prepare(box, {JSON: text}, {})
    run_capped("plan", "--force", "--out", SAVED)
    run_capped(*REPLAY)
    box.manifest({**BASE, "servers": {}})
    run_capped("plan", "--out", SAVED)
    for command in (REPLAY, ("rollback", "--yes"), ("destroy", "--yes")):
        run_capped(*command)
    assert box.read(".claude.json") == text


@pytest.mark.parametrize("command", [("server", "add"), ("server", "guide", "a"), ("tool", "call", "t", "--stdin")])
def test_endless_input_is_refused(box, command):
    box.manifest(BASE)
    with open("/dev/zero", "rb") as endless:
        assert "MiB" in run_capped(*command, code=1, stdin=endless).err


ENDLESS = [sys.executable, "-S", str(FIXTURES / "servers" / "endless.py")]


@pytest.mark.parametrize(
    ("said", "settings"),
    [
        pytest.param("1,000 pages", {"args": [*ENDLESS[1:], "pages"]}, id="pages"),
        pytest.param("64 MiB", {"args": [*ENDLESS[1:], "large-pages"]}, id="large pages"),
        pytest.param("exited with code 3", {"args": [*ENDLESS[1:], "stderr"]}, id="stderr"),
        pytest.param("exited with code 3", {"args": [*ENDLESS[1:], "stdout"]}, id="stdout"),
        pytest.param("more than a variable can hold", {"env_from": {"KEY": "yes"}}, id="env_from"),
    ],
)
def test_a_server_without_end_fails_and_is_not_pinned(box, said, settings):
    server = {"command": ENDLESS[0], "protocol": "legacy", "start_timeout": "100s", **settings}
    box.manifest({"agents": ["codex"], "servers": {"a": server}})
    result = run_capped("lock", code=1)
    assert said in result.text and len(result.text) < 4000, result.text
    assert not (box.folder / LOCK).exists()
