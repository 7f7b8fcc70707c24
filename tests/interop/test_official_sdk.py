"""The official SDK's client, in both eras, reaches real servers through `wrap` and through the gateway."""

import asyncio
import json
import os
from contextlib import asynccontextmanager

import pytest

from agentform.gateway.bundle import Bundle, ServerSpec
from support import AGENTFORM
from support.mcp_client import ERAS, LEGACY_VERSION, MODERN_VERSION, runtime_command
from support.reference_servers import node_server, python_server

pytestmark = [
    pytest.mark.agents,
    pytest.mark.parametrize("era", ERAS),
    pytest.mark.parametrize("route", ["wrap", "gateway"]),
    pytest.mark.filterwarnings("ignore:.*deprecated"),
]


@asynccontextmanager
async def connected(box, era, route, server, **callbacks):
    """The client, and a function that calls one of the server's tools by its own name."""
    from mcp import Client, StdioServerParameters

    server = list(map(str, server))
    if route == "wrap":
        command = [str(AGENTFORM), "wrap", "--", *server]
    else:
        spec = ServerSpec(name="real", command=server[0], args=server[1:], routes={"codex": "gateway"})
        command = runtime_command(box, Bundle(servers=[spec]), agent="codex")
    launch = StdioServerParameters(command=command[0], args=command[1:], env=dict(os.environ))
    # Where "auto" would fall back on a busy machine, a pinned version cannot.
    mode = "legacy" if era == "legacy" else "auto" if route == "gateway" else MODERN_VERSION
    async with Client(launch, mode=mode, read_timeout_seconds=90, **callbacks) as client:
        assert client.protocol_version == (LEGACY_VERSION if era == "legacy" else MODERN_VERSION)

        async def call(name, arguments, **options):
            if route == "gateway":
                name, arguments = "call_destructive_tool", {"name": f"real__{name}", "arguments": arguments}
            return await client.call_tool(name, arguments, **options)

        yield client, call


def text(result):
    assert not result.is_error, result
    return "\n".join(block.text for block in result.content if block.type == "text")


def test_everything(box, era, route):
    from mcp import types

    progress = []

    async def on_progress(done, total, message):
        progress.append(done)

    async def elicit(context, params):
        return types.ElicitResult(action="accept", content={"name": "Ada Lovelace"})

    async def sample(context, params):
        return types.CreateMessageResult(role="assistant", model="m", content=types.TextContent(text="A sample."))

    async def run():
        callbacks = {"elicitation_callback": elicit, "sampling_callback": sample}
        async with connected(box, era, route, node_server("everything"), **callbacks) as (client, call):
            assert (await client.list_tools()).tools
            assert "hi" in text(await call("echo", {"message": "hi"}))
            assert "image" in [block.type for block in (await call("get-tiny-image", {})).content]
            assert "humidity" in (await call("get-structured-content", {"location": "Chicago"})).structured_content
            await call("trigger-long-running-operation", {"duration": 0.3, "steps": 3}, progress_callback=on_progress)
            assert progress[:2] == [1, 2]
            assert "Ada Lovelace" in text(await call("trigger-elicitation-request", {}))
            assert "A sample." in text(await call("trigger-sampling-request", {"prompt": "Hello"}))
            prompts = [prompt.name for prompt in (await client.list_prompts()).prompts]
            assert (await client.get_prompt(next(name for name in prompts if "simple" in name))).messages
            team = types.PromptReference(name=next(name for name in prompts if "completable" in name))
            completed = await client.complete(team, {"name": "department", "value": "Eng"})
            assert completed.completion.values == ["Engineering"]
            assert (await client.read_resource((await client.list_resources()).resources[0].uri)).contents
            assert (await client.list_resource_templates()).resource_templates

    asyncio.run(run())


def test_filesystem(box, era, route):
    from mcp import types

    async def roots(context):
        return types.ListRootsResult(roots=[types.Root(uri=box.folder.as_uri())])

    async def run():
        server, note = [*node_server("filesystem"), box.folder], str(box.folder / "note.txt")
        async with connected(box, era, route, server, list_roots_callback=roots) as (_, call):
            text(await call("write_file", {"path": note, "content": "naïve 笔记"}))
            assert text(await call("read_text_file", {"path": note})) == "naïve 笔记"
            assert (await call("read_text_file", {"path": str(box.folder / "absent")})).is_error

    asyncio.run(run())


def test_time(box, era, route):
    async def run():
        async with connected(box, era, route, [python_server("mcp-server-time"), "--local-timezone", "UTC"]) as (
            client,
            call,
        ):
            if route == "gateway":
                assert "real__convert_time" in text(await client.call_tool("find_tools", {"query": "convert time"}))
            zones = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
            assert "T21:00" in json.loads(text(await call("convert_time", zones)))["target"]["datetime"]

    asyncio.run(run())
