"""init, validate and schema."""

import re

import jsonschema
from ruamel.yaml import YAML

from support.configs import CODEX, codes


def test_init_detects_agents_and_its_examples_work(box):
    box.write(CODEX, "")
    box.write(".cursor/argv.json", "{}")
    home = ("--home", box.home)
    box.run("init", *home)
    manifest = box.folder / "agentform.yaml"
    text = box.read(manifest)
    written = YAML(typ="safe").load(text)
    assert (written["name"], written["agents"]) == ("dotfiles", ["codex", "cursor"])
    schema = box.run("schema").json
    assert "description" in schema["properties"]["servers"] and "agentform.schema.json" in text
    jsonschema.validate(written, schema)
    assert "gives the agents nothing" in box.run("plan", *home).text

    assert "already exists" in box.run("init", code=1).err
    assert box.read(manifest) == text

    box.manifest(re.sub(r"(?m)^( *)# (?=vars:|profiles:|memory:|tracker:|  |- )", r"\1", text))
    jsonschema.validate(YAML(typ="safe").load(box.read(manifest)), schema)
    assert "2 servers for 32 agents" in box.run("validate").out
    files = box.run("plan", "--profile", "work", "--json").json["files"]
    assert sum(entry["name"] in ("memory", "tracker") for file in files for entry in file["changes"]) == 33


def test_init_in_an_oddly_named_project_with_no_agents(box):
    folder = box.folder / "1.10 #my: prøject"
    folder.mkdir()
    assert "No installed agent" in box.run("init", "--scope", "project", "--home", box.home, cwd=folder).err
    assert box.run("validate", cwd=folder).err == ""
    assert "Did you mean `codex`" in box.run("init", "--agent", "codx", code=1).err
    assert not (box.folder / "agentform.yaml").exists()


def test_validate_reports_every_error_with_its_place(box):
    box.manifest("""
        version: 1
        agents: [claude-cod, claude-desktop]
        skils: {}
        servers:
          a: {comand: run}
          b: {command: run, args: ["${var.nope}"]}
          c: {url: "https://c.example/mcp", route: direct}
          d: {command: run, timeout: soon}
    """)
    result = box.run("validate", "--json", code=1)
    assert {each["line"] for each in result.json["diagnostics"]} == {2, 3, 5, 6, 7, 8}
    assert all(each["column"] and each["remedy"] for each in result.json["diagnostics"])
    assert "agentform.yaml:2:10" in result.err


def test_the_manifest_is_found_in_the_config_folder(box):
    assert codes(box.run("validate", "--json", code=1)) == ["no-manifest"]
    box.write("config/agentform/agentform.yaml", "version: 1\nagents: [codex]\n")
    box.run("validate", env={"XDG_CONFIG_HOME": str(box.home / "config")})
