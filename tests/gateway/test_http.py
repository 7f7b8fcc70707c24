import json
import os
import re
import socket
import subprocess
from contextlib import ExitStack
from dataclasses import replace

import pytest

from agentform.gateway.bundle import DEFAULT_BREAKERS, Bundle
from agentform.gateway.front.http.tokens import token_for, token_path
from support import hubs
from support.http_gateway import HttpClient, http_gateway, messages, status
from support.mcp_client import ALL_CAPABILITIES, COMMAND_LINE, ERAS, McpError, start_runtime, text_of


@pytest.mark.parametrize("flags", [(), ("--no-sessions",)])
def test_both_eras_reach_one_process(box, flags):
    bundle = Bundle(servers=[hubs.server(box, "notes")])
    with http_gateway(box, bundle, "--no-auth", "--server", "notes", *flags, cold=not flags) as gateway:
        for era in ERAS:
            with HttpClient(gateway.url, era=era) as client:
                if era == "legacy":
                    assert ("mcp-session-id" in client.initialize().headers) == (not flags)
                assert text_of(client.call("echo", {"text": era})) == era
    assert (gateway.returncode, hubs.starts(box, "notes")) == (0, 1)


NAME = {"action": "accept", "content": {"name": "Ada"}}


def passing_through(box, *flags, **settings):
    bundle = Bundle(servers=[hubs.server(box, "notes", *flags)], **settings)
    return http_gateway(box, bundle, "--no-auth", "--server", "notes")


def health(client):
    response = client.http("GET", "/health")
    return response.status, json.loads(response.read())["status"]


def begin_sleep(client, seconds=600):
    """Returns once the server is at work on it."""
    params = {"name": "sleep", "arguments": {"seconds": seconds, "steps": seconds * 20}, "_meta": {"progressToken": 1}}
    response = client.send("tools/call", params)
    stream = messages(response)
    assert next(stream)["method"] == "notifications/progress"
    return response, stream


def test_each_token_sees_its_own_agent_and_relays_use_it(box):
    both, one = {"codex": "gateway", "claude": "gateway"}, {"codex": "gateway"}
    servers = [hubs.server(box, "notes", routes=both), hubs.server(box, "mail", routes=one)]
    bundle = Bundle(servers=servers, agents=[*both], tokens=str(box.home / "tokens"), surface="progressive")
    with http_gateway(box, bundle) as gateway:
        words = [*COMMAND_LINE, "serve", "--http", "--home", box.home, "--print-token", "codex"]
        token = subprocess.run(words, capture_output=True, text=True, check=True).stdout.strip()
        assert os.name == "nt" or token_path(box.home / "tokens", "codex").stat().st_mode & 0o777 == 0o600
        with HttpClient(gateway.url, token) as codex:
            assert text_of(hubs.call(codex, "mail__echo", {"text": "a"})) == "a"
            assert text_of(hubs.call(codex, "notes__echo", {"text": "b"})) == "b"
            assert 'agentform_tool_calls_total{server="mail"} 1' in codex.http("GET", "/metrics").read().decode()
        with HttpClient(gateway.url, token, era="legacy") as owner:
            other = {"authorization": f"Bearer {token_for(box.home / 'tokens', 'claude')}"}
            assert status(owner.initialize().send("ping", headers=other)) == 404
        for era in ERAS:
            with start_runtime(box, replace(bundle, url=gateway.url), agent="claude", era=era) as relay:
                assert text_of(hubs.call(relay, "notes__echo", {"text": "c"})) == "c"
                assert "no server named 'mail'" in hubs.refusal(hubs.call(relay, "mail__echo"))
                assert hubs.found(relay, "notes__echo") == ["notes__echo"]
                assert ("notes__echo" in hubs.listed(relay)) == (era == "legacy")
    assert hubs.starts(box, "notes") == 1


def test_a_relay_says_that_the_gateway_is_not_running(box):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        bundle = Bundle(url=f"http://127.0.0.1:{unused.getsockname()[1]}/mcp", tokens=str(box.home / "tokens"))
        with pytest.raises(McpError, match="agentform serve --http"):
            start_runtime(box, bundle, agent="codex")


def test_refusals(box):
    command = hubs.server(box, "notes")
    words = ("--allow-origin", "https://app.test", "--", command.command, *command.args)
    with http_gateway(box, None, *words, command="wrap", env={"AGENTFORM_TOKEN": "sesame"}) as gateway:

        def answer_to(headers, method="tools/list"):
            with HttpClient(gateway.url, "sesame") as client:
                return status(client.send(method, headers=headers))

        assert answer_to({"origin": "https://app.test"}) == 200
        assert answer_to({"authorization": "Bearer wrong"}) == 401
        assert answer_to({"origin": "https://other.test"}) == answer_to({"host": "other.test"}) == 403
        assert answer_to({"content-type": "text/plain"}) == 415
        assert answer_to({"content-length": str(1 << 30)}) == 413
        assert answer_to({"mcp-method": "prompts/list"}) == 400
        assert answer_to({}, "no/such") == answer_to({}, "ping") == 404
        with HttpClient(gateway.url) as stranger, HttpClient(gateway.url, "sesame") as client:
            assert {status(stranger.http("GET", path)) for path in ("/mcp", "/health", "/metrics", "/")} == {401}
            assert text_of(client.call("env", {"name": "AGENTFORM_TOKEN"})) == "<unset>"
            assert health(client) == (200, "ok")


def test_breakers_are_for_one_caller(box):
    with passing_through(box, breakers=DEFAULT_BREAKERS) as gateway, ExitStack() as stack:
        clients = [stack.enter_context(HttpClient(gateway.url)) for _ in range(4)]
        assert {text_of(each.call("echo", {"text": "a"})) for each in clients * 2} == {"a"}
        assert clients[0].call("echo", {"text": "a"})["isError"]
        for is_stopped in (False, False, True):
            with HttpClient(gateway.url, headers={"agentform-client": "one"}) as named:
                assert named.call("echo", {"text": "a"}).get("isError", False) == is_stopped


@pytest.mark.parametrize("era", ERAS)
def test_questions_and_streams(box, era):
    with passing_through(box, "--era", era) as gateway, ExitStack() as stack:

        def connect(**options):
            return stack.enter_context(HttpClient(gateway.url, capabilities=ALL_CAPABILITIES, **options))

        asked = connect().call("elicit")
        retry = {"inputResponses": dict.fromkeys(asked["inputRequests"], NAME)}
        retry |= {key: asked[key] for key in asked.keys() & {"requestState"}}
        assert json.loads(text_of(connect().call("elicit", **retry))) == NAME

        session = connect(era="legacy").initialize()
        beside = connect(era="legacy", headers=session.headers)
        call = messages(session.send("tools/call", {"name": "elicit", "arguments": {}}))
        assert status(beside.http("POST", body={"jsonrpc": "2.0", "id": next(call)["id"], "result": NAME})) == 202
        assert json.loads(text_of(list(call)[-1]["result"])) == NAME

        stream = messages(beside.http("GET"))
        listening = messages(connect().send("subscriptions/listen", {"notifications": {"toolsListChanged": True}}))
        assert next(listening)["method"] == "notifications/subscriptions/acknowledged"
        session.call("change")
        assert next(stream)["method"] == next(listening)["method"] == "notifications/tools/list_changed"
        assert (status(session.http("DELETE")), list(stream), status(session.send("ping"))) == (200, [], 404)
        gateway.terminate()
        assert "result" in list(listening)[-1]
        assert gateway.wait() == 0


def test_no_question_is_guessed_at_and_closing_cancels(box):
    with passing_through(box) as gateway, HttpClient(gateway.url, capabilities=ALL_CAPABILITIES) as asker:
        with HttpClient(gateway.url, capabilities=ALL_CAPABILITIES) as sleeper:
            response, _ = begin_sleep(sleeper)
            assert "Several clients" in asker.send("tools/call", {"name": "elicit", "arguments": {}}).read().decode()
            response.close()
        for _ in range(10_000):
            asker.call("echo", {"text": "a"})
            if "notifications/cancelled" in (box.home / "notes.log").read_text():
                break
        assert asker.call("elicit")["resultType"] == "input_required"


def test_a_signal_lets_calls_finish(box):
    with passing_through(box) as gateway, HttpClient(gateway.url) as client:
        _, stream = begin_sleep(client, 1)
        gateway.terminate()
        assert (text_of(list(stream)[-1]["result"]), gateway.wait()) == ("slept", 0)


def test_health_follows_failures(box):
    servers = [hubs.server(box, name, "--fail", "broken") for name in ("notes", "mail")]
    with http_gateway(box, Bundle(servers=servers), "--no-auth") as gateway, HttpClient(gateway.url) as client:
        hubs.call(client, "notes__echo")
        assert health(client) == (200, "degraded")
        hubs.call(client, "mail__echo")
        assert health(client) == (503, "error")


def test_spilled_output_stays_with_its_client(box):
    bundle = Bundle(servers=[hubs.server(box, "notes")], policies=[{"match": "*", "limit": {"bytes": 1000}}])
    with http_gateway(box, bundle, "--no-auth") as gateway:

        def call_as(caller, name, arguments):
            with HttpClient(gateway.url, headers={"agentform-client": caller} if caller else {}) as client:
                return hubs.call(client, name, arguments)

        for owner in ("one", None):
            cut = text_of(call_as(owner, "notes__big", {"bytes": 5000}))
            pager, handle = re.search(r"agentform__\w+", cut)[0], {"id": re.search(r"\b[0-9a-f]{16}\b", cut)[0]}
            assert not call_as(owner, pager, handle).get("isError")
            assert call_as("two", pager, handle)["isError"]
