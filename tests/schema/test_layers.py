"""Includes and the local file, as the loader merges them."""

from pathlib import Path

import pytest

from agentform.schema.diagnostics import Refusal
from agentform.schema.loading.loader import load_manifest

TOP = "version: 1\nagents: [codex]\ninclude: team/a.yaml\n"


def load(box, top="", team="", local=None, **more):
    box.write(box.folder / "team/a.yaml", team)
    for name, text in more.items():
        box.write(box.folder / f"team/{name}.yaml", text)
    if local is not None:
        box.write(box.folder / "agentform.local.yaml", local)
    return load_manifest(box.manifest(TOP + top))


def place(location):
    return Path(location.file).name, location.line, location.column


def faults(source):
    return [(each.code, *place(each.location)) for each in source.diagnostics]


def test_later_files_change_single_settings_and_append_rules(box):
    source = load(
        box,
        team="servers:\n  db: {command: db, args: [a], env: {A: 1, B: 2}}\npolicies: [{match: db/a, access: deny}]",
        top="servers:\n  db: {args: [b]}\npolicies: [{match: db/b, access: ask}]",
        local="servers:\n  db: {env: {B: 3}}\npolicies:",
    )
    db = source.manifest.servers["db"]
    assert (faults(source), db.command, db.args, db.env) == ([], "db", ["b"], {"A": "1", "B": "3"})
    assert [policy.match for policy in source.manifest.policies] == ["db/a", "db/b"]
    assert place(source.locate("servers", "db", "env", "A")) == ("a.yaml", 2, 41)
    assert place(source.locate("servers", "db", "env", "B")) == ("agentform.local.yaml", 2, 17)
    assert place(source.locate("policies", 1, "match")) == ("agentform.yaml", 6, 20)


def test_a_url_replaces_a_command_and_a_team_may_name_more_agents(box):
    team = "agents: [zed, codex]\nservers: {db: {command: db, args: [a], agents: [zed]}}"
    source = load(box, "servers: {db: {url: 'https://example.com'}}", team)
    assert (faults(source), list(source.manifest.agents), source.manifest.servers["db"].args) == ([], ["codex"], [])


def test_paths_start_at_the_included_file(box):
    team = """
        servers:
          a: {command: ./run, args: ["${path.manifest}/x", "$${path.manifest}", ./y]}
          b: {command: ./run, cwd: .}
        skills: {sources: [skills, {git: "https://example.com/r", path: inner}, {path: ../up}, ~/mine]}
        plugins: review
    """
    manifest = load(box, "plugins: own", team).manifest
    a, b = manifest.servers.values()
    assert (a.command, a.args) == ("./team/run", ["${path.manifest}/team/x", "$${path.manifest}", "./y"])
    assert (b.command, b.cwd) == ("./run", "./team")
    assert [each.path for each in manifest.skills.sources] == ["./team/skills", "inner", "./up", "~/mine"]
    assert [each.path for each in manifest.plugins] == ["./team/review", "own"]


def test_each_fault_points_into_its_file(box):
    source = load(box, "policies: []", "name: x\npolicies: 3\ninclude: b.yaml", "plugins: [p]", b="vars: {a: '${'}")
    assert faults(source) == [
        ("bad-reference", "b.yaml", 1, 11),
        ("misplaced-key", "a.yaml", 1, 1),
        ("wrong-type", "a.yaml", 2, 11),
        ("misplaced-key", "agentform.local.yaml", 1, 1),
    ]


def test_a_local_var_cannot_reach_the_lock(box):
    top = "vars: {a: x, b: '${var.a}'}\nplugins: [{git: 'https://example.com/r', ref: '${var.b}'}]"
    assert [each.code for each in load(box, top, local="vars: {a: y}").diagnostics] == ["not-portable"]


@pytest.mark.parametrize(
    ("named", "code"),
    [
        ("../agentform.yaml", "include-cycle"),
        ("gone.yaml", "no-include"),
        ("https://example.com/a.yaml", "bad-include"),
        ("{a: b}", "bad-include"),
        ("n0.yaml", "too-many-includes"),
    ],
)
def test_bad_includes_are_refused(box, named, code):
    with pytest.raises(Refusal) as refusal:
        load(box, team=f"include: {named}", **{f"n{n}": f"include: n{n + 1}.yaml" for n in range(12)})
    assert [each.code for each in refusal.value.diagnostics] == [code]
