"""Instructions from several files, for all agents or some, and sections from other kinds."""

import pytest
from typer.testing import CliRunner

from agentform.cli.main import command_line
from agentform.compiler.engine.claims import Terms
from agentform.compiler.kinds.instructions.sections import Section
from agentform.compiler.kinds.kind import Gathered, Kind
from agentform.compiler.kinds.registry import KINDS, Listing

LIST = ["./all.md", {"path": "./claude.md", "agents": ["claude-code"]}]


def block(text):
    return f"<!-- agentform:begin instructions -->\n{text}\n<!-- agentform:end instructions -->\n"


@pytest.fixture
def texts(box):
    box.write(box.folder / "all.md", "For all.\n")
    box.write(box.folder / "claude.md", "For Claude.\n")


def test_each_agent_gets_its_entries_in_order(box, texts):
    box.manifest({"agents": ["claude-code", "codex"], "instructions": LIST})
    box.apply()
    assert (box.home / ".claude/CLAUDE.md").read_text() == block("For all.\n\nFor Claude.")
    assert (box.home / ".codex/AGENTS.md").read_text() == block("For all.")
    box.run("check")


def test_an_agent_with_other_text_gets_a_file_of_its_own(box):
    box.write(box.folder / "all.md", "For all.\n")
    box.write(box.folder / "more.md", "For Claude.\n")
    entries = ["all.md", {"path": "more.md", "agents": ["claude-code"]}]
    box.manifest({"agents": ["claude-code", "codex"], "scope": "project", "instructions": entries})
    box.apply()
    assert (box.folder / "CLAUDE.md").read_text() == block("For all.\n\nFor Claude.")
    assert (box.folder / "AGENTS.md").read_text() == block("For all.")
    box.run("check")


@pytest.mark.parametrize("own", [None, "AGENTS.md"])
def test_sections_go_into_a_shared_file_even_if_it_is_the_source(own, box, monkeypatch):
    class Giver(Kind):
        terms = Terms("giver", "gift")

        def gather(self, context):
            section = Section("giver/one", "## One\r\n", frozenset({"codex"}), ("agents",))
            return Gathered(gives={"instructions": [section]})

    monkeypatch.setitem(KINDS, "giver", Listing(lambda _: True, Giver()))
    monkeypatch.setitem(KINDS, "instructions", Listing(lambda _: True))
    box.write(box.folder / "AGENTS.md", "Mine.\n")
    box.manifest({"agents": ["codex", "cursor"], "scope": "project", "instructions": own})
    said = CliRunner().invoke(command_line("apply"), ["apply", "--yes"]).output
    assert "also read by cursor" in " ".join(said.split())
    assert (box.folder / "AGENTS.md").read_text() == "Mine.\n\n" + block("## One")
    assert CliRunner().invoke(command_line("check"), ["check"]).exit_code == 0
    box.run("destroy", "--yes")
    assert (box.folder / "AGENTS.md").read_text() == "Mine.\n"


@pytest.mark.parametrize(
    ("entry", "said"),
    [({"path": "all.md", "agents": ["codx"]}, "codex"), ({"agents": ["codex"]}, "path"), ("no.md", "no file")],
)
def test_a_bad_entry_is_an_error(entry, said, box, texts):
    box.manifest({"agents": ["codex"], "instructions": [entry]})
    assert said in box.run("plan", code=1).text
