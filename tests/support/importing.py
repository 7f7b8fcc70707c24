"""What the tests of `import` share."""

import json
import shlex

from ruamel.yaml import YAML

SECRET = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
OTHER_SECRET = "ghp_" + "z9Y8x7W6v5" * 3 + "u4T3s2"
CLAUDE, CURSOR, CODEX = ".claude.json", ".cursor/mcp.json", ".codex/config.toml"
NOTES = {"command": "notes-mcp", "args": ["--plain"]}


def servers(box, path, **entries):
    return box.write(path, json.dumps({"mcpServers": entries}, indent=2))


def run_import(box, *args, **options):
    return box.run("import", "--home", box.home, *args, **options)


def written(box, *args):
    return run_import(box, "--write", "--json", *args).json


def planned(box):
    return {kind: number for kind, number in box.run("plan", "--json").json["summary"].items() if number}


def skill(box, folder, body="Do it."):
    name = folder.rpartition("/")[2]
    box.write(f"{folder}/SKILL.md", f"---\nname: {name}\ndescription: A skill.\nversion: 1.0.0\n---\n{body}\n")


def declared(box, key="servers"):
    return YAML(typ="safe").load(box.folder / "agentform.yaml").get(key)


def follow_advice(box, text):
    commands = [shlex.split(row) for row in text.splitlines() if row.strip().startswith("agentform import")]
    assert commands, text
    for command in commands:
        box.run(*command[1:])
