"""A kind that exists only here gets all that the commands do, with no line of the source knowing of it."""

import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from agentform.cli.main import command_line
from agentform.cli.options import ChangesFound
from agentform.compiler.commands.watching.poll import Watcher
from agentform.compiler.engine.claims import Copy, Doc, Entry, Item, Leaf, Link, Origin, Terms, Text, Wanted
from agentform.compiler.kinds import registry
from agentform.compiler.kinds.kind import Gathered, Kind
from agentform.compiler.workspace.host import Options
from agentform.compiler.workspace.trees import read_tree
from agentform.schema.diagnostics import warning
from agentform.schema.values import element
from support import git, posix_only

pytestmark = posix_only

TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
HOOK = {"matcher": "Bash", "hooks": [{"command": "guard"}]}
SETTINGS = """{
  // Mine.
  "statusLine": {"type": "command"},
  "hooks": [
    {"matcher": "Read"} // Mine too.
  ]
}
"""


class Toys(Kind):
    """Its source is toys.json, beside the manifest."""

    terms = Terms("toys", "toy")
    undelivered = frozenset({"no-toys"})

    def gather(self, context):
        text = context.source.path.with_name("toys.json").read_text()
        return Gathered(json.loads(text), inputs={"toys": text})

    def folders(self, agent, machine, project):
        return [(project or machine.home) / ".toys/box"] if agent.id == "cursor" else []

    def want(self, context, gathered):
        root, here = context.workspace.places.project or context.machine.home, context.source.path.parent
        claims, notes = [], []
        for name, how, where, what in gathered.own if "cursor" in context.agents else ():
            origin, doc = Origin(self.terms, name, ("agents",)), Doc(root / ".toys/settings.json", "jsonc", "cursor")
            if how == "entry":
                claims.append(Entry(doc, tuple(where), {(key,): value for key, value in what.items()}, origin))
            elif how == "leaf":
                claims.append(Leaf(doc, tuple(where), what, origin))
            elif how == "element":
                claims.append(Leaf(doc, (*where, element(what)), True, origin))
            elif how == "server":
                claims.append(Leaf(Doc(root / ".cursor/mcp.json", "json", "cursor"), tuple(where), what, origin))
            elif how == "note":
                notes.append(warning("no-toys", what, ""))
            else:
                content = {
                    "text": lambda text: Text(text),
                    "link": lambda name: Link(str(here / name), here / name),
                    "copy": lambda name: Copy(here / name, read_tree(here / name)),
                }[how](what)
                claims.append(Item(root / ".toys" / where, content, origin, ("cursor",)))
        return Wanted(claims, notes)


ALL = [
    ["ball", "entry", ["toys", "ball"], {"colour": "red", "command": "roll"}],
    ["status", "leaf", ["statusLine", "command"], "mine"],
    ["guard", "element", ["hooks"], HOOK],
    ["card", "text", "box/card.md", "Hello.\n"],
    ["linked", "link", "box/linked", "blocks"],
    ["copied", "copy", "box/copied", "blocks"],
]


@pytest.fixture(autouse=True)
def toys(box, monkeypatch):
    monkeypatch.setitem(registry.KINDS, "toys", registry.Listing(lambda _: True, Toys()))
    box.manifest({"agents": ["cursor"]})
    box.write(box.folder / "blocks/a.txt", "a")
    box.write(".toys/settings.json", SETTINGS)

    def declare(*rows):
        box.write(box.folder / "toys.json", json.dumps(rows))

    declare(*ALL)
    return declare


def run(line, code=0):
    """In this process, which alone has the kind."""
    words = line.split()
    result = CliRunner().invoke(command_line(words[0]), words)
    assert (2 if isinstance(result.exception, ChangesFound) else result.exit_code) == code, result.output
    assert result.exception is None or isinstance(result.exception, SystemExit | ChangesFound), result.exception
    return json.loads(result.stdout) if "--json" in line else result.output


def settings(box):
    lines = box.read(".toys/settings.json").splitlines()
    return json.loads("\n".join(line.partition("//")[0] for line in lines))


def changes(report):
    found = (each for part in (*report["files"], *report["folders"]) for each in part["changes"])
    return {(each["kind"], each["action"], each["cause"]) for each in found}


def disturb(box):
    text = box.read(".toys/settings.json").replace('"red"', '"blue"').replace('"mine"', '"other"')
    box.write(".toys/settings.json", text.encode())
    box.write(".toys/box/card.md", "Edited.\n")
    box.write(".toys/box/copied/a.txt", "edited")
    (box.home / ".toys/box/linked").unlink()


def test_plan_apply_and_destroy(box):
    before = box.snapshot()
    assert changes(run("plan --json")) == {("toy", "create", "manifest")}
    assert "+Hello." in run("plan --diff")
    run("apply --yes")
    assert settings(box) == {
        "statusLine": {"type": "command", "command": "mine"},
        "hooks": [{"matcher": "Read"}, HOOK],
        "toys": {"ball": {"colour": "red", "command": "roll"}},
    }
    assert [box.read(f".toys/box/{name}") for name in ("card.md", "linked/a.txt", "copied/a.txt")] == [
        "Hello.\n",
        *"aa",
    ]
    report = run("check --json")
    assert (report["verdict"], report["compared"], report["compared_skills"]) == ("in-sync", 5, 0)
    run("destroy --yes")
    assert box.snapshot() == before


def test_a_generated_file_has_its_diff_when_it_goes_and_comes_back(box, toys):
    def diffs(line):
        nodes = (each for folder in run(f"{line} --diff --json")["folders"] for each in folder["changes"])
        return [each["diff"].splitlines() for each in nodes if "diff" in each]

    card = "~/.toys/box/card.md"
    run("apply --yes")
    box.write(".toys/box/card.md", f"Hello.\n{TOKEN}\n")
    toys()
    assert diffs("apply --yes") == [[f"--- {card}", "+++ /dev/null", "@@ -1,2 +0,0 @@", "-Hello.", "-(hidden)"]]
    assert diffs("rollback --yes") == [["--- /dev/null", f"+++ {card}", "@@ -0,0 +1,2 @@", "+Hello.", "+(hidden)"]]
    assert diffs("rollback --yes")[0][1] == "+++ /dev/null"


def test_drift_is_seen_and_watch_restores_it(box):
    run("apply --yes")
    applied = box.snapshot()
    disturb(box)
    assert changes(run("check --json", 2)) == {("toy", "update", "drift"), ("toy", "create", "drift")}
    events = []
    watcher = Watcher(Options(), events.append, strict=False, auto_apply=False)
    for _ in range(3):
        watcher.poll()
    assert {event.kind for event in events} == {"watching", "restored"}
    assert box.snapshot() == applied


def test_rollback_takes_back_changes_and_removals(box, toys):
    run("apply --yes")
    first = box.snapshot()
    toys(["status", "leaf", ["statusLine", "command"], "new"], ["card", "text", "box/card.md", "Goodbye.\n"])
    run("apply --yes")
    assert settings(box) == {"statusLine": {"type": "command", "command": "new"}, "hooks": [{"matcher": "Read"}]}
    assert [path.name for path in (box.home / ".toys/box").iterdir()] == ["card.md"]
    assert {kind for kind, _, _ in changes(run("rollback --yes --json"))} == {"toy"}
    toys(*ALL)
    assert box.snapshot() == first


def test_a_saved_plan_applies_only_while_it_holds(box, toys):
    run("plan --out saved.json")
    toys(*ALL[1:])
    assert "stale" in run("apply saved.json", 1)
    toys(*ALL)
    run("apply saved.json")
    run("check")


def test_conflicts_are_overwritten_one_by_one_and_given_back(box):
    box.write(".toys/settings.json", SETTINGS.replace('"command"', '"command", "command": "theirs"'))
    box.write(".toys/box/card.md", "Mine.\n")
    before = box.snapshot()
    said = run("apply --yes", 1)
    assert "--overwrite toys/status" in said and "--overwrite toys/card" in said
    assert "toys/status" not in run("apply --yes --overwrite status", 1)
    run("apply --yes --overwrite status --overwrite toy/card")
    assert settings(box)["statusLine"] == {"type": "command", "command": "mine"}
    run("destroy --yes")
    assert box.snapshot() == before


def test_secrets_are_masked_wherever_they_stand(box, toys):
    box.write(".toys/settings.json", '{"env": {"A": "plain-words"}}')
    box.write(".toys/box/card.md", f"key {TOKEN}\n")
    toys(["a", "leaf", ["env", "A"], "b"], ["guard", "element", ["hooks"], {"run": f"curl {TOKEN}"}], ALL[3])
    said = run("plan --force --diff") + json.dumps(run("apply --yes --force --json"))
    toys()
    said += run("plan --diff") + json.dumps(run("apply --yes --json")) + json.dumps(run("history --json"))
    assert "-key " in said and "curl " in said
    assert TOKEN not in said and "plain-words" not in said


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (
            ["other", "leaf", ["statusLine", "command"], "x"],
            "`toys/status` and `toys/other` both set `statusLine.command`",
        ),
        (["other", "leaf", ["toys", "ball", "size"], 1], "inside what `toys/ball` sets whole"),
        (["other", "server", ["mcpServers", "files"], {"command": "x"}], "`servers/files` and `toys/other` both set"),
        (["other", "text", "box/CARD.md", "x"], "`toys/card` and `toys/other` would both become"),
        (["other", "text", "box/copied/b.txt", "x"], "which `toys/copied` replaces whole"),
        (["other", "text", "settings.json", "x"], "which `toys/other` replaces whole"),
    ],
)
def test_clashes_name_both_claims(row, message, box, toys):
    box.manifest("version: 1\nagents: [cursor]\nservers:\n  files: {command: x}\n")
    toys(*ALL, row)
    for command in ("plan", "validate"):
        found = run(f"{command} --json", 1)["diagnostics"][0]
        assert message in found["message"] and found["line"] == 2
        assert ("agentform.yaml:4" in found["remedy"]) == (row[1] == "server")


def test_a_key_does_not_change_shape_in_one_apply(box, toys):
    toys(["env", "leaf", ["env"], {}])
    run("apply --yes")
    toys(["env", "leaf", ["env", "A"], "a"])
    assert [each["code"] for each in run("plan --json", 1)["diagnostics"]] == ["reshaped"]


def test_the_verdict_counts_what_is_unmanaged_or_undelivered(box, toys):
    toys(["card", "text", "box/cards/one.md", "One.\n"], ["n", "note", None, "cursor gets no kites"])
    run("apply --yes")
    assert run("check --json")["verdict"] == "partial"
    box.write(".toys/box/stray.md", "x")
    box.manifest({"agents": ["cursor"], "unmanaged": "fail"})
    assert [(each["kind"], each["name"]) for each in run("check --json", 2)["unmanaged"]] == [("toy", "stray.md")]


def test_an_agent_that_leaves_can_keep_its_toys(box):
    run("apply --yes")
    box.manifest({"agents": ["codex"]})
    before = box.snapshot()
    run("apply --yes --keep cursor")
    run("destroy --yes")
    assert box.snapshot() == before


@pytest.mark.parametrize("scope", ["user", "project"])
def test_a_checkout_is_checked(scope, box, toys):
    box.manifest({"agents": ["cursor"], "scope": scope})
    toys(*ALL[:4])
    folder = box.folder / (".toys/box" if scope == "project" else "kept")
    if scope == "user":
        folder.mkdir()
        (box.home / ".toys/box").symlink_to(folder)
    git(box.folder, "init", "-q")
    run("apply --yes")
    git(box.folder, "add", "-A")
    assert json.loads(box.read(box.folder / "agentform.lock"))["version"] == 2
    run("check --repo")
    (folder / "card.md").write_text("Edited.\n")
    assert "card.md" in run("check --repo", 2)


def test_a_tracked_file_that_another_machine_made_follows_its_source(box, toys):
    box.write(box.folder / "kept/card.md", "Hello.\n")
    (box.home / ".toys/box").symlink_to(box.folder / "kept")
    git(box.folder, "init", "-q")
    git(box.folder, "add", "-A")
    for text in ("Hello.\n", "Goodbye.\n"):
        toys(["card", "text", "box/card.md", text])
        run("apply --yes")
        assert box.read(".toys/box/card.md") == text


def test_a_release_without_the_kind_can_still_remove_it(box):
    before = box.snapshot()
    run("apply --yes")
    box.run("destroy", "--yes")
    assert box.snapshot() == before


def test_a_kind_that_is_not_used_is_not_imported(box):
    box.manifest({"agents": ["cursor"], "unmanaged": "ignore"})
    script = (
        "import sys; from agentform.compiler.commands.planner import Options, plan_apply; plan_apply(Options());"
        "print(*{name.split('.')[3] for name in sys.modules if name.count('.') > 3 and '.kinds.' in name})"
    )
    assert set(subprocess.check_output([sys.executable, "-c", script], text=True).split()) == {"servers", "hooks"}
