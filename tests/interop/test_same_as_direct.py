"""Real servers give one transcript direct, wrapped, and through the gateway with a cold catalog and a warm one.

`in_servers_terms` undoes the differences that docs/reference/same-as-direct.md lists. All else must be equal.
"""

import json
import re
import subprocess
import sys
import time

import pytest

from agentform.gateway.bundle import Bundle, ServerSpec
from support import FIXTURES, posix_only
from support.mcp_client import ALL_CAPABILITIES, META, McpClient, McpError, start_runtime
from support.reference_servers import node_server, python_server

pytestmark = [pytest.mark.agents, posix_only]

CAPABLE = ALL_CAPABILITIES | {"extensions": {META + "ui": {"mimeTypes": ["text/html;profile=mcp-app"]}}}
LISTS = {
    "prompts/list": "prompts",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
}


def everything(folder):
    calls = [
        ("echo", {"message": "héllo\n🌍"}),
        ("echo", {}),
        ("get-sum", {"a": "5", "b": 1}),
        ("get-structured-content", {"location": "Chicago"}),
        ("get-annotated-message", {"messageType": "error", "includeImage": True}),
        ("get-resource-links", {"count": 2}),
        ("trigger-long-running-operation", {"duration": 0.1, "steps": 2}),
        ("get-roots-list", {}),
        ("trigger-sampling-request", {"prompt": "Say hello."}),
        ("trigger-elicitation-request", {}),
    ]
    return node_server("everything"), calls, {"name": "args-prompt", "arguments": {"city": "Oslo"}}


def filesystem(folder):
    """It is given no folder, so that it has only the client's roots."""
    calls = [
        ("read_text_file", {"path": str(folder / "a.txt")}),
        ("read_text_file", {"path": str(folder / "a.txt"), "head": None}),
        ("read_text_file", {"path": str(folder / "missing.txt")}),
        ("list_allowed_directories", {}),
        ("write_file", {"path": str(folder / "a.txt"), "content": "one\ntwo\n"}),
    ]
    return node_server("filesystem"), calls, None


def git(folder):
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for words in (["init", "-q"], ["add", "a.txt"], [*who, "commit", "-qm", "First"]):
        subprocess.run(["git", *words], cwd=folder, check=True)
    here = {"repo_path": str(folder)}
    calls = [
        ("git_status", here),
        ("git_log", here | {"max_count": "1"}),
        ("git_log", here | {"start_timestamp": None}),
        ("git_show", here | {"revision": "no-such-revision"}),
    ]
    return [python_server("mcp-server-git")], calls, None


def sdk(folder):
    calls = [
        ("add", {"a": "5", "b": 2, "unit": None}),
        ("add", {"a": "five"}),
        ("link", {"number": 7}),
        ("work", {}),
        ("fail", {}),
        ("ask", {}),
    ]
    prompt = {"name": "review", "arguments": {"topic": "this"}}
    return [sys.executable, FIXTURES / "servers" / "sdk_notes.py", "test"], calls, prompt


def answering(folder):
    answers = {
        "roots/list": {"roots": [{"uri": folder.as_uri(), "name": "work"}]},
        "sampling/createMessage": {"role": "assistant", "content": {"type": "text", "text": "Hello."}, "model": "m"},
        "elicitation/create": {"action": "decline"},
    }
    return lambda method, params: answers[method]


def transcript(client, calls, prompt, prefix=""):
    def ask(method, params=None):
        try:
            return client.request(method, params)
        except McpError as problem:
            return {"error": problem.body}

    tools = [tool for tool in client.tools() if tool["name"].startswith(prefix)]
    said = {"tools": tools}
    for number, (name, arguments) in enumerate(calls):
        if any(tool["name"] == prefix + name for tool in tools):
            params = {"name": prefix + name, "arguments": arguments, "_meta": {"progressToken": number}}
            result = said[f"{number} {name}"] = ask("tools/call", params)
            links = [block["uri"] for block in result.get("content", ()) if block["type"] == "resource_link"]
            said |= {f"read {uri}": ask("resources/read", {"uri": uri})["contents"] for uri in links}
    said |= {method: ask(method).get(key, []) for method, key in LISTS.items()}
    if prompt:
        said["prompt"] = ask("prompts/get", prompt | {"name": prefix + prompt["name"]})
    said["progress"] = client.received("notifications/progress")
    said["questions"] = [each["params"] for each in client.questions if each["method"] != "roots/list"]
    return in_servers_terms(said, prefix)


def in_servers_terms(said, prefix):
    for result in said.values():
        if isinstance(result, dict):
            result.get("_meta", {}).pop(META + "serverInfo", None)
    text = json.dumps(said).replace(f'"name": "{prefix}', '"name": "')
    # The everything server writes the time of day into its resources, also as base64.
    return json.loads(re.sub(r'created at [^"]*|"blob": "UmVzb3VyY2[^"]*', lambda match: match[0][:9], text))


def take_a_moment(client):
    """No agent calls a tool in the instant after the handshake, and a server asks for roots meanwhile."""
    client.request("tools/list")
    time.sleep(1 if client.capabilities else 0)


@pytest.mark.parametrize(
    ("server", "era"),
    [(everything, "legacy"), (filesystem, "legacy"), (git, "legacy"), (sdk, "legacy"), (sdk, "modern")],
)
def test_every_route_gives_the_direct_transcript(box, server, era):
    folder = box.write("work/a.txt", b"one\ntwo\n").parent.resolve()
    command, calls, prompt = server(folder)
    command = list(map(str, command))
    bundle = Bundle(surface="full", servers=[ServerSpec(name="real", command=command[0], args=command[1:])])
    seen = []
    # One cache serves both, so the second client must not get what the first one was listed.
    for capabilities in ({}, CAPABLE) if server in (everything, filesystem) else (CAPABLE,):
        options = {"era": era, "capabilities": capabilities, "handler": answering(folder)}
        with McpClient(command, cold=True, **options) as client:
            take_a_moment(client)
            hello, direct = client.hello, transcript(client, calls, prompt)
        with start_runtime(box, bundle, server="real", **options) as client:
            for key in ("capabilities", "serverInfo", "instructions"):
                assert client.hello.get(key) == hello.get(key)
            assert transcript(client, calls, prompt) == direct, "wrapped"
        for catalog in ("cold", "warm"):
            with start_runtime(box, bundle, **options) as client:
                assert transcript(client, calls, prompt, "real__") == direct, catalog
        seen.append(direct)
    assert not seen[-1][f"0 {calls[0][0]}"].get("isError")
    assert len(seen) == 1 or seen[0] != seen[1]


def test_a_modern_client_gives_the_filesystem_server_its_roots(box):
    folder = box.write("work/a.txt", b"one").parent.resolve()
    node, script = map(str, node_server("filesystem"))
    bundle = Bundle(servers=[ServerSpec(name="real", command=node, args=[script])])
    for server, prefix in ((None, "real__"), ("real", "")):
        with start_runtime(box, bundle, server=server, era="modern", handler=answering(folder)) as client:
            assert (
                client.call(prefix + "read_text_file", {"path": str(folder / "a.txt")})["content"][0]["text"] == "one"
            )
