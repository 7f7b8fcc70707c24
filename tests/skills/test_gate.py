import hashlib
import itertools
import json

import pytest

from agentform.compiler.workspace.version_order import is_higher
from support.skill_sources import codes, commit_all, gather, write_skill

GATED = {"sources": ["skills"], "version_gate": True}


def test_order_of_versions():
    rising = [
        "0.9",
        "1.0.0-2",
        "1.0.0-alpha",
        "1.0.0-rc.2",
        "1.0.0-rc.10",
        "1",
        "1.0.post1",
        "v1.9",
        "1.10",
        "9" * 5000,
    ]
    for lower, higher in itertools.combinations(rising, 2):
        assert is_higher(higher, lower) and not is_higher(lower, higher)
    assert not is_higher("1.0.0+build", "1.0")
    assert is_higher("2025-02-01", "2025-01-31")


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("1.9", "1.10", []),
        (None, "0.1", []),
        (None, None, ["no-version"]),
        *[("1.9", after, ["version-gate"]) for after in ("1.9", "1.9.0", "1.8", "1.9-rc1", None)],
    ],
)
def test_changed_content(box, before, after, expected):
    write_skill(box.folder / "skills/a", before)
    lock = gather(box, GATED).lock
    write_skill(box.folder / "skills/a", after, "Changed.")
    found = gather(box, GATED, lock)
    assert codes(found) == expected
    assert (found.lock == lock) == (expected == ["version-gate"])


def test_line_ends_and_litter_are_no_change(box):
    file = write_skill(box.folder / "skills/a") / "SKILL.md"
    lock = gather(box, GATED).lock
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    for name in (".DS_Store", "__pycache__/x.pyc", ".env"):
        box.write(file.parent / name, "x")
    found = gather(box, GATED, lock)
    assert (codes(found), found.lock) == ([], lock)


def test_the_ledger_needs_the_gate_and_keeps_absent_skills(box):
    write_skill(box.folder / "skills/a")
    assert gather(box, {"sources": "skills"}).lock.skills == {}
    lock = gather(box, GATED).lock
    assert gather(box, {**GATED, "exclude": "a"}, lock).lock == lock


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_baselines_are_taken_over_from_mcptoon(box, line_end):
    folder = write_skill(box.folder / "skills/a")
    box.write(folder / ".hidden", "x")
    digest = hashlib.sha256(b"SKILL.md" + (folder / "SKILL.md").read_bytes().replace(b"\n", line_end)).hexdigest()
    ledger = {"a": {"hash": digest, "version": "1.0", "at": "2026-01-01 10:00"}}
    box.write(box.folder / "tongbu-skills/skill_versions.json", json.dumps(ledger))
    assert codes(gather(box, GATED)) == []
    write_skill(folder, body="Changed.")
    (blocked,) = gather(box, GATED).diagnostics
    assert blocked.code == "version-gate" and "mcptoon" in blocked.message
    write_skill(folder, "1.1", "Changed.")
    assert gather(box, GATED).lock.skills["a"].version == "1.1"


def test_through_the_commands(box):
    folder = write_skill(box.folder / "skills/a")
    box.manifest({"agents": ["codex"], "skills": {**GATED, "mode": "copy"}})
    before_any_lock = commit_all(box.folder)
    box.apply()
    base = commit_all(box.folder)
    box.write(folder / "notes.md", "New.")
    before = box.snapshot()
    for command in (["plan"], ["apply", "--yes"], ["check"]):
        assert "notes.md (added)" in box.run(*command, code=1).err
    assert box.snapshot() == before
    box.apply("--force")
    box.run("check", "--base", before_any_lock)
    assert f"changed since {base}" in box.run("check", "--base", base, code=1).err
    assert "no commit `absent`" in box.run("check", "--base", "absent", code=1).err
