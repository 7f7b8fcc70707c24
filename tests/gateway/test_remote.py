"""Remote servers behind the real runtime, with the SDK's own server at the far end."""

import contextlib
import subprocess
import sys

import pytest

from agentform.gateway.bundle import Bundle, ServerSpec
from support import FIXTURES
from support.hubs import call
from support.mcp_client import start_runtime, text_of
from support.warm_start import popen


@contextlib.contextmanager
def sdk_server(port=0):
    script = f"import runpy; runpy.run_path({str(FIXTURES / 'servers' / 'remote_sdk.py')!r}, run_name='__main__')"
    with popen([sys.executable, "-c", script, port], stdout=subprocess.PIPE) as process:
        try:
            yield int(process.stdout.readline())
        finally:
            process.kill()


def specs(port):
    def spec(name, path, transport="http", **settings):
        return ServerSpec(name=name, url=f"http://127.0.0.1:{port}{path}", transport=transport, **settings)

    return [
        spec("modern", "/mcp"),
        spec("legacy", "/mcp", protocol="legacy"),
        spec("modern-json", "/json"),
        spec("legacy-json", "/json", protocol="legacy"),
        spec("sse", "/sse", "sse"),
    ]


@pytest.fixture(scope="module")
def port():
    with sdk_server() as number:
        yield number


def test_the_gateway_reaches_every_transport(box, port):
    with start_runtime(box, Bundle(servers=specs(port))) as client:
        for name in (spec.name for spec in specs(port)):
            assert text_of(call(client, f"{name}__locate", {"region": " Zürich"})) == " Zürich"
            large = call(client, f"{name}__echo", {"text": "a\u2028", "times": 600_000})
            assert text_of(large) == "a\u2028" * 600_000


@pytest.mark.parametrize(("era", "name"), [("legacy", "modern"), ("modern", "legacy"), ("modern", "sse")])
def test_a_wrapped_server_is_bridged_across_eras(box, port, era, name):
    with start_runtime(box, Bundle(servers=specs(port)), server=name, era=era) as client:
        assert [tool["name"] for tool in client.tools()] == ["echo", "locate", "work", "ask"]
        assert text_of(client.call("work", _meta={"progressToken": "mine"})) == "done"
        assert client.wait_for("notifications/progress")["progressToken"] == "mine"


def test_questions_reach_the_client_from_a_legacy_server(box, port):
    def answer(method, params):
        return {"action": "accept", "content": {"name": "Ada"}}

    with start_runtime(box, Bundle(servers=specs(port)), handler=answer) as client:
        for name in ("legacy", "sse"):
            assert text_of(call(client, f"{name}__ask")) == "Ada"


def test_calls_work_again_after_a_restart(box):
    with contextlib.ExitStack() as stack:
        with sdk_server() as port:
            client = stack.enter_context(start_runtime(box, Bundle(servers=specs(port))))
            names = [f"{spec.name}__echo" for spec in specs(port)]
            for name in names:
                assert text_of(call(client, name, {"text": "before"})) == "before"
        with sdk_server(port):
            for name in names:
                assert text_of(call(client, name, {"text": "after"})) == "after"
