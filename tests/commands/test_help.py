"""`--help`, completion, and the skill that comes with agentform."""

import pytest

from support import AGENTFORM, ROOT, posix_only
from support.skill_sources import write_skill


@pytest.mark.parametrize("env", [{}, {"FORCE_COLOR": "1"}])
def test_the_everyday_commands_come_first(box, env):
    text = box.run("--help", env=env).out

    places = [text.index(word) for word in ("Every day", "status", "verify", "Get started", "The gateway")]

    assert places == sorted(places)


@posix_only
def test_names_are_completed(box):
    write_skill(box.folder / "skills/tides")
    servers = {"demo": {"command": str(AGENTFORM), "args": ["demo-server"]}}
    box.manifest({"agents": ["codex"], "servers": servers, "skills": {"sources": "./skills"}})
    box.apply()
    box.run("lock")

    def completed(line):
        words = {"COMP_WORDS": f"agentform {line}", "COMP_CWORD": str(line.count(" ") + 1)}
        return box.run(env={"_AGENTFORM_COMPLETE": "complete_bash", **words}, spawn=True).out.split()

    lines = ("server remove ", "tool call demo__ad", "skill show t", "verify c")
    assert list(map(completed, lines)) == [["demo"], ["demo__add"], ["tides"], ["codex"]]
    box.manifest("version: [")
    assert completed("server remove ") == []


def test_the_agentform_skill_needs_no_clone(box):
    box.manifest({"agents": ["claude-code"]})

    box.run("skill", "add", "agentform")
    box.apply()

    assert box.read(".claude/skills/agentform/SKILL.md") == (ROOT / "plugin/skills/agentform/SKILL.md").read_text()
