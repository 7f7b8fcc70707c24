"""The specification's failure boundaries, on packages read in this process."""

import json
import re
import shutil

import pytest

from agentform.compiler.kinds.plugins.metadata import server_name
from agentform.compiler.kinds.plugins.package import read_plugin
from agentform.compiler.workspace.host import this_machine
from agentform.schema.diagnostics import Refusal
from support import FIXTURES, posix_only


@pytest.fixture
def root(box):
    return shutil.copytree(FIXTURES / "plugins" / "review", box.folder / "review")


def read(root):
    return read_plugin(root, "./review", this_machine(None))


def change(path, fields):
    path.write_text(json.dumps(json.loads(path.read_text()) | fields, indent=1))


def codes(plugin):
    return [each.code for each in plugin.warnings]


def stdio(**fields):
    return {"type": "stdio", "command": "node", **fields}


def remote(url="https://example.com", **fields):
    return {"type": "sse", "url": url, **fields}


@pytest.mark.parametrize(
    "fields",
    [
        *({"name": name} for name in ("", "Up", "a--b", "a..b", "-a", "a\n", "a" * 65, 1)),
        *({"$schema": "1.1.0"}, {"version": 1}, {"license": None}, {"keywords": [1]}, {"author": {"age": "1"}}),
    ],
)
def test_a_bad_manifest_rejects_the_plugin(root, fields):
    change(root / "plugin.json", fields)
    with pytest.raises(Refusal) as refusal:
        read(root)
    assert [(each.code, each.location.line > 1) for each in refusal.value.diagnostics] == [("plugin-rejected", True)]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_unknown_keys_and_odd_extensions_are_only_reported(root, encoding):
    change(file := root / "plugin.json", {"hooks": {}, "extensions": [], "version": "not semantic"})
    file.write_text(file.read_text(), encoding=encoding)
    plugin = read(root)
    assert [each.location.line for each in plugin.warnings] == [6, 7]
    assert (len(plugin.servers), len(plugin.skills)) == (2, 1)


@pytest.mark.parametrize("fields", [{"$schema": "x"}, {"more": 1}, {"mcpServers": []}, {"mcpServers": float("nan")}])
def test_a_bad_mcp_file_disables_only_the_servers(root, fields):
    change(root / "mcp.json", fields)
    plugin = read(root)
    assert (codes(plugin), plugin.servers, len(plugin.skills)) == (["plugin-mcp-disabled"], {}, 1)


def test_each_bad_entry_skips_only_that_server(root):
    bad = [
        *([], {"command": "node"}, {"type": "http"}, {"type": []}, stdio(url="x"), stdio(args="a"), stdio(args=[1])),
        *(stdio(command=text) for text in ("", "node a.js", "/bin/sh", "../a", "./../a", "${PLUGIN_ROOT}/a", "./")),
        *(stdio(cwd=text) for text in ("a", ".", "./..", "${PLUGIN_ROOT}x", "${PLUGIN_DATA}/..", "${HOME}", None)),
        *(stdio(env=env) for env in ({"PLUGIN_ROOT": ""}, {"PLUGIN_DATA": ""}, {"A": 1}, {"A": "\0"})),
        *map(remote, ("http://example.com", "https://u@example.com", "https://example.com/#", "/a", "https://a:b")),
        *(remote(headers=headers) for headers in ({"A": "1", "a": "2"}, {"A B": "1"}, {"A": "1\n"})),
    ]
    good = [stdio(cwd="${PLUGIN_DATA}/a"), *map(remote, ("http://localhost:1", "http://[::1]/", "http://127.1.2.3"))]
    change(root / "mcp.json", {"mcpServers": {f"s{index}": entry for index, entry in enumerate(good + bad)}})
    plugin = read(root)
    assert list(plugin.servers) == ["s0", "s1", "s2", "s3"]
    assert codes(plugin) == ["plugin-server-skipped"] * len(bad)
    assert len({each.location.line for each in plugin.warnings}) == len(bad)


def test_only_two_placeholders_expand_and_only_once(root):
    root = root.rename(root.with_name("${PLUGIN_DATA}"))
    entries = {"a": stdio(args=["${PLUGIN_ROOT}", "${HOME} $PLUGIN_ROOT", ""]), "b": remote("https://a/${PLUGIN_ROOT}")}
    change(root / "mcp.json", {"mcpServers": entries})
    servers = read(root).servers
    assert servers["a"].args == ((str(root),), ("${HOME} $PLUGIN_ROOT",), ())
    assert servers["b"].url == ("https://a/${PLUGIN_ROOT}",)


@posix_only
@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("plugin.json", "plugin-rejected"),
        ("mcp.json", "plugin-mcp-disabled"),
        ("bin", "plugin-server-skipped"),
        ("skills", "plugin-skills-disabled"),
        ("skills/review-diff", "plugin-skill-skipped"),
        ("skills/review-diff/SKILL.md", "plugin-skill-skipped"),
    ],
)
def test_a_link_out_of_the_root_costs_the_narrowest_part(box, root, path, code):
    (root / path).symlink_to((root / path).rename(box.home / "outside"))
    try:
        assert codes(read(root)) == [code]
    except Refusal as refusal:
        assert [each.code for each in refusal.diagnostics] == [code]


def test_nonconforming_skills_are_skipped_and_deeper_ones_unseen(box, root):
    skills = {"a": "name: b\ndescription: d", "b": "name: b", "C": "name: C\ndescription: d", "d": "name: ["}
    for folder, text in (skills | {"e/f": "name: f\ndescription: d"}).items():
        box.write(root / "skills" / folder / "SKILL.md", f"---\n{text}\n---\n")
    plugin = read(root)
    assert (list(plugin.skills), codes(plugin)) == (["review-diff"], ["plugin-skill-skipped"] * 4)


def test_server_names_suit_every_agent_and_stay_apart():
    assert server_name("acme.tools", "my_db") == "acme-tools-my-db"
    names = [server_name("p" * size, key) for size in (1, 64) for key in ("a", "b", "", "日本", "中国", "a__b", "a/b")]
    assert len(set(names)) == len(names)
    assert all(re.fullmatch(r"[A-Za-z0-9-]{1,64}", name) for name in names)
