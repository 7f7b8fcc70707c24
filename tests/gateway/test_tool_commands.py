"""`agentform tool` and `demo-server`, through the real command."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys

import jsonschema
import pytest

from agentform.api.tools.formats import as_openai, as_openapi, signature
from support import AGENTFORM, FIXTURES, posix_only
from support.configs import codes

DEMO = {"command": sys.executable, "args": ["-m", "agentform.gateway.demo_server"]}
NAMES = ["demo__echo", "demo__add", "demo__count", "demo__greet", "demo__erase_notes"]
AWKWARD = {
    "name": "s__pick",
    "inputSchema": {
        "properties": {"$ref": {"$ref": "#/$defs/Id"}, "tags": {"type": "array", "default": [{"type": "array"}]}},
        "anyOf": [{"properties": {"mode": {"enum": ["a", "b"]}}}],
        "$defs": {"Id": {"type": "integer"}},
    },
}


def scripted(*flags):
    return {"command": sys.executable, "args": [str(FIXTURES / "servers/scripted.py"), *map(str, flags)]}


def applied(box, **servers):
    box.manifest({"agents": ["cursor", "codex"], "gateway": {}, "servers": servers})
    box.apply()


def test_only_what_was_applied_is_served(box):
    box.manifest({"agents": ["cursor"], "servers": {"demo": {"command": str(AGENTFORM), "args": ["demo-server"]}}})
    assert "agentform apply" in box.run("tool", "list", code=1).err
    box.apply()
    box.manifest("not: [valid")
    assert box.run("tool", "list").out.split() == NAMES
    assert "no profile" in box.run("tool", "list", "--profile", "work", code=1).err


def test_list_search_and_show(box):
    applied(box, demo=DEMO)
    assert "demo__count(to?: integer = 3)" in box.run("tool", "list", "demo", "--slim").out.splitlines()
    assert "outputSchema" in box.run("tool", "list", "--full").out
    assert [tool["name"] for tool in box.run("tool", "list", "--format", "mcp").json["tools"]] == NAMES
    assert box.run("tool", "search", "sum", "numbers").out.startswith("demo__add(a: number, b: number)\n")
    shown = box.run("tool", "show", "erase_notes", "--json").json
    assert shown["version"] and shown["tool"]["destructive"]
    unknown = box.run("tool", "show", "ecko", code=1).err
    assert "demo__echo" in unknown and "find_tools" not in unknown


def test_an_agent_sees_its_own_servers_and_a_failed_one_hides_no_other(box):
    applied(box, demo=DEMO, broken={**scripted("--fail", "no licence"), "agents": ["codex"]})
    assert box.run("tool", "list", "--agent", "cursor").out.split() == NAMES
    result = box.run("tool", "list", "--agent", "codex", code=1)
    assert result.out.split() == NAMES and "no licence" in result.err
    assert "`cursor`" in box.run("tool", "list", "--agent", "curser", code=1).err


def test_call(box):
    applied(box, demo=DEMO)
    whole = box.run("tool", "call", "add", "--stdin", "--envelope", stdin='{"a": 1, "b": 2}').json
    assert whole["structuredContent"] == {"sum": 3}
    counted = box.run("tool", "call", "count")
    assert counted.out == "Counted to 3.\n" and "3/3" in counted.err
    failed = box.run("tool", "call", "count", '{"to": 1000}', code=1)
    assert failed.err and not failed.out
    assert "line 1, column 2" in box.run("tool", "call", "echo", "{text: 1}", code=1).err
    assert "--destructive" in box.run("tool", "call", "erase_notes", code=1).err
    assert "erased" in box.run("tool", "call", "erase_notes", "--destructive").out
    text = json.dumps({"text": "a\x1b[2J\x9b\rb\r\nc"})
    assert box.run("tool", "call", "echo", text).out == "a\\x1b[2J\\x9b\\rb\nc\n"


@pytest.mark.parametrize("era", ["legacy", "modern"])
def test_questions_are_answered_by_flag_or_refused(box, era):
    applied(box, s=scripted("--era", era))
    answers = ["--answer", "decline", "--answer", '{"name": "Ada"}']
    assert box.run("tool", "call", "elicit", '{"rounds": 2}', *answers).json["content"] == {"name": "Ada"}
    refused = box.run("tool", "call", "elicit", code=1)
    assert "What is your name?" in refused.err and "--answer" in refused.err and not refused.out


@posix_only
def test_a_question_is_put_on_the_terminal(box):
    applied(box, demo=DEMO)
    controller, terminal = os.openpty()
    with contextlib.ExitStack() as stack:
        stack.callback(os.close, controller)
        stack.callback(os.close, terminal)
        os.write(controller, b"\nAda\n")
        command = [AGENTFORM, "tool", "call", "greet"]
        done = subprocess.run(command, cwd=box.folder, stdin=terminal, capture_output=True, text=True, timeout=60)
    assert done.stdout == "Hello, Ada!\n" and "What is your name?" in done.stderr


@posix_only
def test_ctrl_c_stops_the_server(box):
    log = box.folder / "log"
    applied(box, s=scripted("--log", log))
    command = [AGENTFORM, "tool", "call", "sleep", '{"seconds": 60, "steps": 600}']
    with subprocess.Popen(command, cwd=box.folder, stderr=subprocess.PIPE, text=True) as process:
        assert "progress" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=30)[1]
    assert process.returncode == 130
    for pid in {json.loads(entry)["pid"] for entry in log.read_text().splitlines()}:
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


def test_signature_of_an_awkward_schema():
    assert signature(AWKWARD) == 's__pick($ref?: Id, tags?: any[] = [{"type": "array"}])'


def test_openai_gets_a_plain_object_and_arrays_with_items():
    function = as_openai([AWKWARD])[0]["function"]
    parameters = function["parameters"]
    assert re.fullmatch(r"[\w-]{1,64}", function["name"])
    assert parameters["type"] == "object" and "anyOf" not in parameters and "mode" in parameters["properties"]
    assert parameters["properties"]["tags"] == {"type": "array", "items": {}, "default": [{"type": "array"}]}


def test_openapi_references_resolve_within_the_document():
    document = as_openapi([AWKWARD])
    body = document["paths"]["/tools/s__pick"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    validator = jsonschema.Draft202012Validator({**document, **body})
    assert validator.is_valid({"$ref": 1}) and not validator.is_valid({"$ref": "one"})


@pytest.mark.parametrize(("access", "code"), [("deny", "denied"), ("ask", "needs-consent")])
def test_a_call_that_a_policy_stops_counts_as_refused(box, access, code):
    box.manifest({"agents": ["cursor"], "servers": {"demo": DEMO}, "policies": [{"match": "*", "access": access}]})
    box.apply()
    assert codes(box.run("tool", "call", "demo__count", "--json", code=1)) == [code]
    total = box.run("stats", "--json").json["total"]
    assert [total[key] for key in ("calls", "errors", "refused")] == [1, 0, 1]
