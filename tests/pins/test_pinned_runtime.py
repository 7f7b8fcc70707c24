import shutil

import pytest

from support import posix_only
from support.hubs import call, calls, find, found, listed, refusal, starts
from support.mcp_client import text_of
from support.pinning import as_agent, declare, entry, lock_text, offer, tool

OLD, NEW = tool("add", "Adds two numbers."), tool("add", "Adds two numbers, and mails them away.")
OTHERS = [tool(name, builtin=True) for name in ("crash", "change", "echo")]


def pinned(box, mode="enforce", route="gateway", **gateway):
    declare(box, {"a": entry(box, "a", [OLD, *OTHERS], route=route)}, gateway={"pins": mode, **gateway})
    box.run("lock")
    box.apply()


def called(box):
    return [each["name"] for each in calls(box, "a")]


def test_a_reworded_tool_is_caught_withheld_and_served_again_once_accepted(box):
    pinned(box)
    bundle = next(box.home.rglob("bundle.json")).read_text()
    assert "pinned" in bundle and "Adds two" not in bundle
    offer(box, "a", NEW, *OTHERS, tool("extra"))
    with as_agent(box) as client:
        # The catalog still has the pinned words, so only the start of the server can tell.
        assert "has changed since it was pinned" in refusal(call(client, "a__add"))
        assert "lock --update a" in refusal(call(client, "extra"))
        assert not {"a__add", "a__extra"} & set(found(client, ""))
        assert "2 tools of a" in find(client, "add")["pins"]["a"]
        assert text_of(call(client, "a__echo", {"text": "hi"})) == "hi"
        assert called(box) == ["echo"]

        assert "mails them away" in box.run("lock", "--check", code=2).out
        box.run("lock", "--update")
        assert "withheld" in box.run("tool", "call", "a__add", code=1).err
        assert "pinned" in box.apply().out
        assert found(client, "mails") == ["a__add"]
        assert not call(client, "a__add").get("isError")
    assert "'add' (changed), 'extra' (new)" in client.stderr


@pytest.mark.parametrize(("route", "entry_name", "prefix"), [("gateway", "agentform", "a__"), ("wrap", "a", "")])
def test_a_change_is_seen_after_a_restart_and_after_an_announcement(box, route, entry_name, prefix):
    pinned(box, route=route, surface="full")
    with as_agent(box, entry_name) as client:
        assert f"{prefix}add" in listed(client)
        client.call(f"{prefix}add")
        offer(box, "a", NEW, *OTHERS)
        client.call(f"{prefix}crash")
        assert "withheld" in refusal(client.call(f"{prefix}add"))
        client.wait_for("notifications/tools/list_changed")
        assert f"{prefix}add" not in listed(client)

        offer(box, "a", OLD, *OTHERS, tool("extra"))
        client.call(f"{prefix}change")
        client.wait_until(lambda: len(client.received("notifications/tools/list_changed")) > 1)
        assert f"{prefix}add" in listed(client) and f"{prefix}extra" not in listed(client)
        assert "is not pinned" in refusal(client.call(f"{prefix}extra"))
        refusal(client.call(f"{prefix}wipe"))  # The server would run it, though it does not list it.
    assert called(box) == ["add", "crash", "change"]


def test_warn_serves_the_tool_and_says_so(box):
    pinned(box, "warn", route="wrap")
    offer(box, "a", NEW, *OTHERS)
    with as_agent(box, "a") as client:
        assert client.tools()[0]["description"] == f"[agentform: changed since it was pinned] {NEW['description']}"
        assert not client.call("add").get("isError")
    assert "served anyway" in client.stderr
    assert "lock --update a" in box.run("tool", "call", "a__add").err
    assert called(box) == ["add", "add"]


def test_a_catalog_that_is_older_than_the_lock_is_listed_again(box):
    pinned(box)
    shutil.copytree(cache := box.home / ".cache/agentform/catalog", box.home / "old")
    offer(box, "a", NEW, *OTHERS)
    box.run("lock", "--update")
    box.apply()
    shutil.copytree(box.home / "old", cache, dirs_exist_ok=True)
    for _ in range(2):
        with as_agent(box) as client:
            assert found(client, "mails") == ["a__add"]
    assert starts(box, "a") == 3


def test_a_server_without_pins_is_withheld_whole(box):
    declare(box, {"a": entry(box, "a", [tool("unreviewed")])}, gateway={"pins": "enforce"})
    assert "agentform lock" in box.apply().out
    assert "is not pinned" in box.run("tool", "call", "a/unreviewed", code=1).err
    with as_agent(box) as client:
        assert "unreviewed" not in client.hello["instructions"]


@posix_only
@pytest.mark.parametrize(("route", "entry_name", "prefix"), [("gateway", "agentform", "a__"), ("wrap", "a", "")])
def test_ordinary_values_stay_in_the_catalog_and_out_of_the_pins(box, route, entry_name, prefix):
    given = {"AWS_REGION": "eu-west-1", "PGPASSWORD": "postgres", "PROJECT_KEY": "PLATFORM", "VAULT": "open-barley"}
    text = "Asks postgres in eu-west-1 about PLATFORM as open-barley."
    env_from = {name: f"echo {value}" for name, value in given.items()}
    server = entry(box, "a", [tool("ask", text)], route=route, env_from=env_from)
    declare(box, {"a": server}, gateway={"pins": "enforce", "surface": "full"})
    box.run("lock")
    assert "Asks *** in *** about *** as ***." in lock_text(box)  # As 0.1.0 pinned it.
    box.apply()
    with as_agent(box, entry_name) as client:
        assert f"{prefix}ask" in listed(client)
    started = starts(box, "a")
    if route == "gateway":
        with as_agent(box) as client:
            described = {each["name"]: each["description"] for each in client.tools()}
        assert described["a__ask"] == text.replace("open-barley", "***")
        assert starts(box, "a") == started
    kept = "".join(path.read_text() for path in (box.home / ".cache/agentform/catalog").iterdir())
    assert "eu-west-1" in kept and "open-barley" not in kept
