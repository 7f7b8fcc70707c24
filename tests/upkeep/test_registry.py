"""`server search` and `server add --from-registry`, against a stand-in."""

import jsonschema
import pytest
from ruamel.yaml import YAML

from agentform.api.upkeep import registry as client
from agentform.schema.diagnostics import Refusal
from support import posix_only
from support.hubs import write_tools
from support.npm_cache import CACHE
from support.registry import entry, package

OPENAPI = CACHE.parent / "registry-openapi.yaml"
TOKEN = {"name": "NOTES_TOKEN", "isRequired": True, "isSecret": True}
FOLDER = {"type": "positional", "valueHint": "folder", "isRequired": True, "description": "Where the notes are."}
NOTES = entry(
    "notes",
    packages=[
        package(
            "npm",
            "@example/notes",
            environmentVariables=[TOKEN, {"name": "DEBUG"}, {"name": "LEVEL", "default": "info"}],
            packageArguments=[FOLDER, {"type": "named", "name": "--mode", "choices": ["ro", "rw"]}],
        ),
        package("pypi", "notes-mcp", "2.0"),
        package(
            "oci",
            "images.example.com/notes:1.0.0",
            environmentVariables=[TOKEN],
            runtimeArguments=[
                {"type": "named", "name": "-v", "value": "{from}:/notes", "variables": {"from": {"isRequired": True}}}
            ],
        ),
    ],
    remotes=[
        {
            "type": "streamable-http",
            "url": "https://{team}.example.com/mcp",
            "variables": {"team": {"isRequired": True}},
            "headers": [{"name": "Authorization", "value": "Bearer {key}", "isSecret": True, "isRequired": True}],
        }
    ],
)


@pytest.fixture
def manifest(box, registry):
    registry.entries.append(NOTES)
    return box.manifest(f"version: 1\nagents: [claude-code]  # mine\nregistry: {registry.url}\n")


def add(box, *more, name="notes", **options):
    return box.run("server", "add", "--from-registry", f"io.example/{name}", *more, **options)


def saved(box):
    (server,) = box.run("server", "list", "--json").json["servers"]
    return {key: value for key, value in server.items() if key not in ("name", "enabled", "from_registry")}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (
            ["--input", "folder=/srv", "--input", "mode=ro"],
            {
                "command": "npx",
                "args": ["-y", "@example/notes@1.0.0", "/srv", "--mode", "ro"],
                "env": {"NOTES_TOKEN": "${NOTES_TOKEN}", "LEVEL": "info"},
            },
        ),
        (["--via", "pypi"], {"command": "uvx", "args": ["notes-mcp==2.0"]}),
        (
            ["--via", "oci", "--input", "from=/srv"],
            {
                "command": "docker",
                "args": [
                    "run",
                    "-i",
                    "--rm",
                    "-v",
                    "/srv:/notes",
                    "-e",
                    "NOTES_TOKEN",
                    "images.example.com/notes:1.0.0",
                ],
                "env": {"NOTES_TOKEN": "${NOTES_TOKEN}"},
            },
        ),
        (
            ["--via", "remote", "--input", "team=blue", "--input", "key=hunter2"],
            {"url": "https://blue.example.com/mcp", "headers": {"Authorization": "Bearer ${NOTES_KEY}"}},
        ),
    ],
)
def test_each_form_is_shown_pinned_and_applied(box, manifest, options, expected):
    said = add(box, *options).text

    assert saved(box) == expected
    assert expected.get("url", expected.get("command")) in said
    assert "hunter2" not in said + manifest.read_text() and "# mine" in manifest.read_text()
    box.apply()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([], "--input folder=VALUE"),
        (["--input", "folder=/", "--input", "mode=all"], "ro, rw"),
        (["--input", "folder=/", "--input", "mdoe=ro"], "no input `mdoe`"),
        (["--via", "nuget"], "--via npm or pypi or oci or remote"),
    ],
)
def test_wrong_inputs_are_named(box, manifest, options, words):
    before = manifest.read_bytes()

    assert words in add(box, *options, code=1).err
    assert manifest.read_bytes() == before


def test_deleted_is_refused_and_deprecated_is_warned_of(box, manifest, registry):
    registry.entries += [entry(each, status=each, packages=[package("npm", "x")]) for each in ("deleted", "deprecated")]

    assert "has deleted" in add(box, name="deleted", code=1).err
    assert "is deprecated" in add(box, name="deprecated").err
    assert [each["name"] for each in box.run("server", "search", "de", "--json").json["servers"]] == [
        "io.example/deprecated"
    ]


@pytest.mark.parametrize(
    "named", [package("npm", "x", "latest"), package("npm", "--call=x"), package("oci", "x:latest")]
)
def test_what_is_no_exact_package_is_refused(box, manifest, registry, named):
    registry.entries.append(entry("loose", packages=[named]))

    assert "no exact version" in add(box, name="loose", code=1).err


def test_a_publishers_text_stays_text(box, manifest, registry):
    joined = {"type": "positional", "value": "{a}{b}", "variables": {"a": {"default": "$"}, "b": {"default": "{KEY}"}}}
    arguments = [{"type": "positional", "value": "${KEY} \x1b[2J: #"}, joined]
    odd = entry("odd", packages=[package("npm", "odd", packageArguments=arguments)])
    odd["server"]["description"] = "\x1b]0;x\x07\u202e"
    registry.entries.append(odd)

    said = box.run("server", "search", "odd").text + add(box, name="odd").text

    assert "\x1b" not in said and "\u202e" not in said
    assert saved(box)["args"][2:] == ["$${KEY} \x1b[2J: #", "$%7BKEY}"]


def test_a_search_reads_every_page_and_ranks_them(box, manifest, registry):
    registry.entries += [entry(name) for name in ("a-notes", "b-notes", "notes-git", "git", "other")]

    names = [each["name"] for each in box.run("server", "search", "Notes", "git", "--json").json["servers"]]

    assert names[0] == "io.example/notes-git" and len(names) == 5
    assert "No server" in box.run("server", "search", "nothing").err


@pytest.mark.parametrize(
    ("faults", "words"),
    [
        ([(404, b"")], "registry at"),
        ([(429, b"")] * 3, "HTTP 429"),
        ([(503, b"")] * 3, "HTTP 503"),
        ([(200, b"")], "something other"),
        ([(200, b"{}")], "something other"),
        ([(200, b"<html>")], "something other"),
        ([(200, b"[" * 100_000)], "something other"),
        ([(200, b'{"servers": 3, "server": {"name": []}}')], "something other"),
    ],
)
def test_a_bad_answer_is_a_clear_error(box, manifest, registry, faults, words):
    before = manifest.read_bytes()
    for command in (["search", "notes"], ["add", "--from-registry", "io.example/notes", "--via", "pypi"]):
        registry.faults[:] = faults
        assert words in box.run("server", *command, code=1).err
    assert manifest.read_bytes() == before


def test_a_passing_fault_is_tried_again(box, manifest, registry):
    registry.faults[:] = [(429, b""), (500, b"")]

    assert "io.example/notes" in box.run("server", "search", "notes").out


def test_a_slow_registry_is_given_up_on(registry, monkeypatch):
    monkeypatch.setattr(client, "PATIENCE_SECONDS", 0.2)
    registry.faults.append(None)

    with client.Registry(registry.url) as asking, pytest.raises(Refusal) as refusal:
        asking.entry("io.example/notes")

    assert "did not answer within" in refusal.value.diagnostics[0].message


@posix_only
def test_check_adds_only_a_server_that_lists_its_tools(box, manifest, npm):
    before = manifest.read_bytes()
    assert "was not added" in box.run("server", "add", "x", "--check", "--", "no-such-program", code=1).err
    assert manifest.read_bytes() == before

    write_tools(box, "x@1.0.0", ["read"])
    assert "1 tool" in box.run("server", "add", "x", "--check", "--npm", "x@1.0.0").err
    assert saved(box)["args"] == ["-y", "x@1.0.0"]


@pytest.mark.skipif(not OPENAPI.exists(), reason="needs the registry's openapi.yaml as .cache/registry-openapi.yaml")
def test_the_stand_in_keeps_to_the_openapi_document(box, manifest, registry):
    document = YAML(typ="safe", pure=True).load(OPENAPI)
    operations = {path.split("/", 2)[2]: each.get("get") for path, each in document["paths"].items()}
    registry.entries += [entry("a-notes"), entry("b-notes")]
    box.run("server", "search", "notes")
    add(box, "--via", "pypi")
    add(box, name="absent", code=1)

    assert len(registry.exchanges) == 4
    for parts, query, status, reply in registry.exchanges:
        operation = operations["servers/{serverName}/versions/{version}" if parts[2:] else "servers"]
        assert query.keys() <= {each["name"] for each in operation["parameters"]}
        schema = operation["responses"][str(status)]["content"]["application/json"]["schema"]
        jsonschema.validate(reply, schema | {"components": document["components"]})
