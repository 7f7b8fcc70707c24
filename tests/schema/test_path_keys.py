"""A path starts at the folder of the file that gives it, and no other text is touched."""

import json

import pytest

from agentform.schema.loading.loader import load_manifest
from agentform.schema.values import lookup

REMOTE = {"url": "https://example.com/mcp"}
DECLARED = {"path": "/a.json", "dialect": "cursor"}


@pytest.mark.parametrize(
    ("section", "beside", "key", "given", "expected"),
    [
        ("servers.s", REMOTE, "ca_file", "ca.pem", "./team/ca.pem"),
        ("servers.s", REMOTE, "ca_file", "~/ca.pem", "~/ca.pem"),
        ("servers.s", REMOTE, "guide", "use.md", "./team/use.md"),
        ("servers.s", REMOTE, "guide", "Ask first.", "Ask first."),
        ("servers.s", REMOTE, "description", "./use.md", "./use.md"),
        ("servers.s", {}, "command", "./run", "./team/run"),
        ("servers.s", {}, "command", "run", "run"),
        ("servers.s", {"cwd": "/srv"}, "command", "./run", "./run"),
        ("servers.s", {"command": "x"}, "cwd", ".", "./team"),
        ("agents.mine", DECLARED, "skills", "skills", "./team/skills"),
        ("agents.mine", DECLARED, "instructions", "../RULES.md", "./RULES.md"),
        ("agents.mine", {"dialect": "cursor"}, "path", "a.json", "./team/a.json"),
        ("skills", {"sources": "/skills"}, "archive", "old", "./team/old"),
        ("", {}, "model", "model", "./team/model"),
        ("", {}, "instructions", "rules.md", "./team/rules.md"),
    ],
)
def test_a_key_of_an_included_file(section, beside, key, given, expected, box):
    keys, data = [*filter(None, section.split("."))], {**beside, key: given}
    for each in reversed(keys):
        data = {each: data}
    box.write(box.folder / "team/more.yaml", json.dumps({"agents": ["codex"], **data}))
    source = load_manifest(box.manifest({"include": "team/more.yaml"}))
    assert not source.diagnostics and lookup(source.manifest.model_dump(), (*keys, key)) == expected
