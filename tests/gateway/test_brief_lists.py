"""`detail`, in `find_tools` and in `tool list`."""

import json

from agentform.gateway.bundle import Bundle
from agentform.gateway.core.tools import whole_sentences
from support.hubs import call, calls, find, listed, refusal, server
from support.mcp_client import start_runtime, text_of

PROPERTIES = {
    "path": {"type": "string"},
    "lines": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
    "tags": {"type": "array", "items": {"type": ["string", "number"]}},
    "odd name": True,
}
READ = {
    "name": "read",
    "description": "Reads a file\nfrom the disk. " + "More " * 40,
    "inputSchema": {"type": "object", "properties": PROPERTIES, "required": ["path"]},
}
SUMMARY = 'read(path lines?:int tags?:(string|number)[] "odd name"?:any)'


def lines(client, query="", **options):
    return text_of(client.call("find_tools", {"query": query, **options})).split("\n")


def test_every_listed_name_can_be_called(box):
    names = ["plain", "with space", "dotted.name", "long" * 20, "a__b", "名前"]
    servers = [server(box, each, "--only-tools", tools=names) for each in ("files", "x__y")]
    with start_runtime(box, Bundle(servers=servers)) as client:
        for row in lines(client, detail="names")[1:-2]:
            prefix, _, rest = row.partition(": ")
            for name in rest.split():
                call(client, f"{prefix}__{name}")
    for each in ("files", "x__y"):
        assert [made["name"] for made in calls(box, each)] == names


def test_a_summary_has_parameters_and_for_a_search_a_sentence(box):
    bundle = Bundle(surface="progressive", servers=[server(box, "files", "--only-tools", tools=[READ, "delete"])])
    with start_runtime(box, bundle) as client:
        assert lines(client, detail="summary", server="files")[1:] == ["files:", SUMMARY, "delete()!", '{"total":2}']
        assert f"{SUMMARY} Reads a file from the disk." in lines(client, "disk", detail="summary")
        assert len(listed(client)) == 3
        assert find(client, "disk", detail="schema") == find(client, "disk")
        assert "summary" in refusal(client.call("find_tools", {"query": "", "detail": "all"}))


def test_a_brief_list_comes_whole_unless_it_is_limited(box):
    names = [f"t{number}" for number in range(100)]
    with start_runtime(box, Bundle(servers=[server(box, "s", "--only-tools", tools=names)])) as client:
        assert lines(client, detail="names")[1] == f"s: {' '.join(names)}"
        _, row, rest = lines(client, detail="names", server="s", offset=2, limit=2)
        assert (row, json.loads(rest)) == ("s: t2 t3", {"total": 100, "next_offset": 4})


def test_the_shell_has_the_same_lists(box):
    spec = server(box, "files", "--only-tools", tools=[READ, "delete"])
    box.manifest({"agents": ["codex"], "servers": {"files": {"command": spec.command, "args": spec.args}}})
    box.apply()
    assert box.run("tool", "list").out == "files__read\nfiles__delete\n"
    assert box.run("tool", "list", "--detail", "names").out.splitlines()[1:] == ["files: read delete"]
    assert box.run("tool", "list", "--detail", "summary").out.splitlines()[1:] == ["files:", SUMMARY, "delete()!"]


def test_a_wrapped_line_is_no_sentence():
    assert whole_sentences("Reads a file. It then goes\non to the next line of text.", 35) == "Reads a file."
    assert whole_sentences("Reads a file\r\n\r\nIt then goes\r\non to the next line.", 35) == "Reads a file"
    assert whole_sentences("Modes:\n1. read only\n2. write and then some more", 30) == "Modes:\n1. read only"
