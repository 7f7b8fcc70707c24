"""A kind that `import` and `server forget` have never heard of."""

import json

import pytest
from typer.testing import CliRunner

from agentform.cli.main import command_line
from agentform.compiler.engine.claims import Doc, Entry, Origin, Terms, Wanted
from agentform.compiler.engine.plan import OwnFile
from agentform.compiler.importing.findings import Definition, Difference
from agentform.compiler.importing.importer import Importer
from agentform.compiler.kinds import registry
from agentform.compiler.kinds.kind import Kind
from support.importing import CLAUDE, CURSOR, NOTES, declared, servers


class ToyImporter(Importer):
    """An agent's toys are the files in ~/toys/AGENT, and become files in ./toys."""

    kind = "toy"

    def __init__(self, search):
        super().__init__(search)
        self.chosen = {}

    def files(self, name="*"):
        home = self.workspace.machine.home
        return [file for agent in self.search.readers for file in (home / "toys" / agent.id).glob(name)]

    def names(self):
        return sorted({file.name for file in self.files()})

    def choose(self, choices):
        for name in (name for name in self.names() if choices.wants(self.kind, name)):
            rivals = [Definition([f.parent.name], f.read_text(), [f.parent.name]) for f in self.files(name)]
            rows = [Difference("colour", [each.value for each in rivals])]
            if (index := self.winner(choices, name, rivals, rows) if rivals[1:] else 0) is not None:
                self.chosen[name] = rivals[index].value
                self.take(name, agents := [each.agents[0] for each in rivals])
                yield from agents

    def edit(self, text, newcomers):
        return text

    def copies(self):
        folder = self.source.path.parent / "toys"
        return [OwnFile(folder / name, None, text.encode(), None) for name, text in self.chosen.items()]


class Toys(Kind):
    terms = Terms("toys", "toy")

    def found(self, search):
        return ToyImporter(search)

    def want(self, context, gathered):
        doc = Doc(context.machine.home / "shelf.json", "json", "cursor")
        return Wanted([Entry(doc, ("shelf", "notes"), {("colour",): "red"}, Origin(self.terms, "notes"))])


@pytest.fixture
def run(box, monkeypatch):
    """In this process, which alone has the kind."""
    monkeypatch.setitem(registry.KINDS, "toys", registry.Listing(lambda _: True, Toys()))
    monkeypatch.chdir(box.folder)
    servers(box, CURSOR, notes=NOTES)
    servers(box, CLAUDE)
    for name, text in {"cursor/ball": "red", "claude-code/ball": "blue", "claude-code/notes": "plain"}.items():
        box.write(f"toys/{name}", text)

    def run(line):
        words = [*line.split(), "--home", str(box.home)]
        return CliRunner().invoke(command_line(words[0]), words, catch_exceptions=False).output

    return run


def test_it_is_named_until_it_is_asked_for(box, run):
    assert "2 toys, not asked for: ball, notes" in run("import --write")
    assert not (box.folder / "toys").exists()
    out = run("import --all")
    assert "Toys\n  + notes (claude-code)" in out and "! toy ball" in out
    report = json.loads(run("import --all --prefer claude-code --write --json"))
    assert [each["name"] for each in report["toys"]] == ["ball", "notes"]
    assert (box.folder / "toys/ball").read_text() == "blue"


def test_only_takes_it_and_its_agent_joins(box, run):
    box.manifest({"agents": ["cursor"]})
    run("import --only toy/notes --write")
    assert [file.name for file in (box.folder / "toys").iterdir()] == ["notes"]
    assert declared(box, "agents") == ["cursor", "claude-code"] and declared(box) is None


def test_a_forgotten_server_leaves_its_namesake_of_another_kind_owned(box, run):
    run("import --write")
    run("apply --yes")
    assert "red" in box.read("shelf.json")
    run("server forget notes")
    run("destroy --yes")
    assert "notes" in box.read(CURSOR) and not (box.home / "shelf.json").exists()
