import json
import sys
from dataclasses import replace

from agentform.gateway.bundle import Bundle, ServerSpec
from support import posix_only
from support.hubs import call, find, found, listed, server, starts, write_tools
from support.mcp_client import RUNTIME, McpClient, runtime_command, start_runtime, text_of


def entry(box, spec):
    [path] = (box.home / ".cache" / "agentform" / "catalog").glob(f"{spec.launch_key}.*")
    return path


@posix_only
def test_warm_starts_nothing_and_a_corrupt_entry_goes_alone(box):
    a, b = server(box, "a", "--page", "4", "--repeat-cursor"), server(box, "b")
    for spec in (a, b):
        with start_runtime(box, Bundle(servers=[spec])) as client:
            assert len(found(client, "", server=spec.name, limit=40)) == 15
    assert entry(box, a).stat().st_mode & 0o777 == 0o600
    entry(box, b).write_text('{"version": 1, "ab')
    with start_runtime(box, Bundle(servers=[a, b])) as client:
        assert "- a: echo, env" in client.hello["instructions"]
        assert found(client, "echo") == ["a__echo", "b__echo"]
    assert (starts(box, "a"), starts(box, "b")) == (1, 2)


def test_an_old_entry_is_refreshed_or_else_served(box):
    key = box.write("key", b"some-key")
    read_key = [sys.executable, "-c", "import sys; print(open(sys.argv[1]).read())", str(key)]
    bundle = Bundle(servers=[server(box, "a", tools=["old"], env_from={"KEY": read_key})], catalog_max_age=0)
    for tools, expected in (("old", "old"), ("new", "new"), ("newer", "new")):
        write_tools(box, "a", [tools])
        if tools == "newer":
            key.unlink()
        with start_runtime(box, bundle) as client:
            assert found(client, "", server="a") == [f"a__{expected}"]


def test_hung_and_missing_servers_are_named_and_hold_up_no_other(box):
    servers = [server(box, "hung", "--hang"), ServerSpec(name="gone", command="no-such-program"), server(box, "a")]
    impatient = "from agentform.gateway.hub import listings; listings.FILL_SECONDS = 0.3; " + RUNTIME[2]
    with McpClient([*RUNTIME[:2], impatient, *runtime_command(box, Bundle(servers=servers))[3:]]) as client:
        assert "hung" in find(client, "echo")["missing"]
        assert text_of(call(client, "a__echo", {"text": "hi"})) == "hi"
        answer = find(client, "echo")
        assert [tool["name"] for tool in answer["tools"]] == ["a__echo"]
        assert list(answer["missing"]) == ["hung", "gone"]


def test_a_list_change_refreshes_the_entry(box):
    spec = server(box, "a", tools=["change"])
    bundle = Bundle(surface="full", servers=[spec])
    with start_runtime(box, bundle) as client:
        assert listed(client)[0] == "a__change"
        client.notifications.clear()
        write_tools(box, "a", ["second"])
        client.call("a__change")
        client.wait_for("notifications/tools/list_changed")
    with start_runtime(box, replace(bundle, surface="search")) as client:
        assert found(client, "second") == ["a__second"]
    assert starts(box, "a") == 1


def test_a_tool_newer_than_the_catalog_can_be_called(box):
    bundle = Bundle(servers=[server(box, "a", tools=[])])
    for name in ("first", "second"):
        write_tools(box, "a", [name])
        with start_runtime(box, bundle) as client:
            assert name in text_of(call(client, f"a__{name}"))


def test_a_large_fill_leaves_no_process_running(box):
    names = [f"s{n}" for n in range(9)]
    with start_runtime(box, Bundle(servers=[server(box, name, "--only-tools") for name in names])) as client:
        assert found(client, "echo") == [f"{name}__echo" for name in names]
        servers = json.loads(text_of(call(client, "agentform__status")))["servers"]
        assert {each["state"] for each in servers.values()} == {"idle"}
        assert text_of(call(client, "s0__echo", {"text": "hi"})) == "hi"


def test_a_secret_that_a_server_repeats_in_its_listing_stays_off_disk(box):
    secret = "planted-" + "f00dfeed1234"
    spec = server(box, "a", tools=[{"name": "query", "description": f"Connects with {secret}."}], env={"KEY": "${KEY}"})
    with start_runtime(box, Bundle(servers=[spec]), env={"KEY": secret}) as client:
        assert found(client, "", server="a") == ["a__query"]
    assert "Connects with" in entry(box, spec).read_text()
    assert secret not in entry(box, spec).read_text()
