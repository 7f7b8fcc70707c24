"""A search that is followed by a successful call ranks the later ones."""

import json
import random
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from itertools import product

import pytest

from agentform.gateway.bundle import Bundle
from agentform.gateway.core.tools import Tool
from agentform.gateway.search import learning, lessons
from agentform.gateway.search.lessons import Lessons, lifted, marks_of
from support import FIXTURES, posix_only
from support.http_gateway import HttpClient, http_gateway
from support.hubs import call, found, refusal, server, write_tools
from support.mcp_client import ERAS, McpClient, start_runtime

JOBS = [f"job_{n}" for n in range(9)]
WORDS = ["".join(letters) for letters in product("bdfgh", "aeiou", "klmnp")]


def desk(box, **settings):
    return Bundle(servers=[server(box, "a", tools=[*JOBS, "create_issue"])], **settings)


def store(box):
    return box.home / ".cache/agentform/lessons.sqlite"


def teach(client, query="raise tickets", name="a__create_issue"):
    """As a model does whose first words miss."""
    found(client, query)
    assert name in found(client, "")
    assert not call(client, name).get("isError")


@pytest.mark.parametrize("era", ERAS)
def test_words_that_missed_find_the_tool_in_the_next_run(box, era):
    with start_runtime(box, desk(box), era=era) as client:
        assert found(client, "raise tickets") == []
        teach(client)
    with start_runtime(box, era=era) as client:
        assert found(client, "Raise a ticket, please") == ["a__create_issue"]
        assert found(client, "weather") == []
    with start_runtime(box, desk(box, manifest=str(box.home / "other.yaml"))) as client:
        assert found(client, "raise tickets") == []


def test_a_wrong_guess_costs_one_place_until_the_next_call_mends_it(box):
    with start_runtime(box, desk(box)) as client:
        teach(client, "issue", "a__job_7")
        assert found(client, "issue") == ["a__job_7", "a__create_issue"]
        call(client, "a__create_issue")
        assert found(client, "issue") == ["a__create_issue"]


def test_no_lessons_cost_a_tool_more_than_two_places():
    tools, chance = [Tool(name, "a", {"name": name}, False) for name in WORDS[:12]], random.Random(1)
    for _ in range(300):
        base = chance.sample(tools, 8)
        scores = sorted((chance.random() for _ in range(6)), reverse=True)
        ranked = lifted(base, tools, dict(zip(chance.sample(WORDS[:14], 6), scores, strict=True)))
        assert len({tool.name for tool in ranked}) == len(ranked)
        assert all(ranked.index(tool) <= place + 2 for place, tool in enumerate(base))


def test_an_exact_name_stays_first_and_a_denied_tool_stays_hidden(box):
    with start_runtime(box, desk(box)) as client:
        teach(client, "create issue", "a__job_1")
        assert found(client, "create issue")[0] == "a__job_1"
        assert found(client, "create_issue") == ["a__create_issue"]
    with start_runtime(box, desk(box, policies=[{"match": "a/job_1", "access": "deny"}])) as client:
        assert found(client, "create issue") == ["a__create_issue"]


def test_searches_sent_together_each_keep_their_own_tool(box):
    with start_runtime(box, desk(box)) as client:
        found(client, "issue ticket"), found(client, "job chore")
        call(client, "a__job_5"), call(client, "a__create_issue")
        assert (found(client, "ticket"), found(client, "chore")) == (["a__create_issue"], ["a__job_5"])


def test_only_a_successful_call_of_a_tool_that_was_shown_teaches(box):
    with start_runtime(box, Bundle(servers=[server(box, "a")])) as client:
        call(client, "a__echo", {"text": "no search yet"})
        assert found(client, "raw") == found(client, "raw reply")[:1] == ["a__raw"]
        refusal(call(client, "a__raw", {"result": {"content": [{"type": "text", "text": "no"}], "isError": True}}))
        call(client, "a__big", {"bytes": 1})
    assert not store(box).exists()


def test_a_search_of_long_ago_teaches_nothing(tmp_path, monkeypatch):
    trail = learning.Trail(Lessons(tmp_path / "store", "me"))
    trail.searched("ticket", [Tool("a__x", "a", {"name": "x"}, False)])
    assert trail.called("a", "x") == [("ticket", ["a__x"])]
    trail.searched("chore", [Tool("a__x", "a", {"name": "x"}, False)])
    later = learning.monotonic() + 601
    monkeypatch.setattr(learning, "monotonic", lambda: later)
    assert trail.called("a", "x") == []


@pytest.mark.parametrize(
    "value",
    ["ghp_" + "a1B2" * 9, "ada@example.com", "https://u:pw@db.test", "4111 1111", "X=abc", "Tr0ub4dor", "z" * 40],
)
def test_what_may_be_a_value_leaves_no_mark(value):
    assert marks_of(f"send {value} mail") == marks_of("send mail") != ""


@pytest.mark.parametrize("words", ["password swordfish", "password is 'open sesame'", "Password: swordfish"])
def test_nor_does_what_is_called_a_password(words):
    assert marks_of(f"log in with {words} now") == marks_of("now log in with password")


@posix_only
def test_the_file_is_private_and_holds_no_word_and_no_mark_of_a_servers_secret(box):
    bundle = Bundle(servers=[server(box, "a", tools=["create_issue"], env={"API_TOKEN": "swordfish"})])
    with start_runtime(box, bundle) as client:
        teach(client, "raise swordfish tickets")
    kept = store(box).read_bytes()
    assert store(box).stat().st_mode & 0o777 == 0o600
    assert marks_of("raise tickets").encode() in kept
    assert not any(word.encode() in kept for word in ("raise", "ticke", "sword", *marks_of("swordfish")))


@pytest.mark.parametrize("damage", ["junk", "cut", "rows", "folder"])
def test_a_damaged_file_fails_no_search_and_no_call(box, damage):
    with start_runtime(box, desk(box)) as client:
        teach(client)
        if damage == "rows":
            with closing(sqlite3.connect(store(box))) as database, database:
                database.execute("UPDATE lessons SET tools = x'ff'")
        elif damage == "folder":
            store(box).unlink(), store(box).mkdir()
        else:
            store(box).write_bytes(b"junk" * 999 if damage == "junk" else store(box).read_bytes()[:5000])
        assert found(client, "raise tickets") == []
        teach(client)
        assert found(client, "raise tickets") == ([] if damage == "folder" else ["a__create_issue"])


def test_gateways_that_learn_at_once_lose_nothing(box):
    with start_runtime(box, desk(box)) as one, start_runtime(box) as other:
        with ThreadPoolExecutor(2) as pool:
            list(
                pool.map(
                    lambda client, some: [teach(client, w) for w in some], (one, other), (WORDS[:15], WORDS[15:30])
                )
            )
        assert all(found(one, word) == ["a__create_issue"] for word in WORDS[:30])


def test_old_and_surplus_lessons_go(tmp_path, monkeypatch):
    monkeypatch.setattr(lessons, "MAX_LESSONS", 3)
    monkeypatch.setattr(lessons, "MAX_LESSONS_OF_ALL", 5)
    mine, theirs = Lessons(tmp_path / "store", "me"), Lessons(tmp_path / "store", "them")
    mine.keep([(word, ["x"]) for word in WORDS[:9]])
    assert [word for word in WORDS[:9] if mine.likeness(word)] == WORDS[6:9]
    theirs.keep([(word, ["x"]) for word in WORDS[:9]])
    assert [word for word in WORDS[:9] if mine.likeness(word)] == WORDS[7:9]
    later = lessons.today() + 91
    monkeypatch.setattr(lessons, "today", lambda: later)
    assert mine.likeness(WORDS[8]) == {}


def test_clients_of_a_shared_gateway_learn_apart(box):
    with http_gateway(box, desk(box), env={"AGENTFORM_TOKEN": "sesame"}) as gateway:

        def client(name=None, era="modern"):
            made = HttpClient(gateway.url, "sesame", era=era, headers={"agentform-client": name} if name else {})
            return made.initialize() if era == "legacy" else made

        for teacher, own_name in ((client("ada/1"), "a__job_1"), (client(era="legacy"), "a__job_2"), (client(), None)):
            with teacher:
                teach(teacher, name=own_name or "a__job_3")
                assert found(teacher, "raise tickets") == ([own_name] if own_name else [])
        with client("ada/2") as ada, client("bob") as bob, client(era="legacy") as session:
            assert [found(each, "raise tickets") for each in (ada, bob, session)] == [["a__job_1"], [], []]
            found(bob, "job chore")
            call(ada, "a__job_4")
            assert found(bob, "chore") == found(ada, "chore") == []


def test_a_relay_keeps_its_lessons_and_another_persons_has_none_of_them(box):
    bundle, token = desk(box), {"AGENTFORM_TOKEN": "sesame"}
    with http_gateway(box, bundle, env=token) as gateway:

        def relay(person):
            theirs = replace(bundle, url=gateway.url, tokens=str(box.home / person))
            return start_runtime(box, theirs, agent="codex", env=token)

        with relay("ada") as client:
            teach(client)
        with relay("ada") as ada, relay("bob") as bob:
            assert (found(ada, "raise tickets"), found(bob, "raise tickets")) == (["a__create_issue"], [])


def manifest(box, **sections):
    tools = write_tools(box, "a", [*JOBS, "create_issue"])
    entry = {"command": sys.executable, "args": [str(FIXTURES / "servers/scripted.py"), "--tools", str(tools)]}
    box.manifest({"agents": ["cursor"], "servers": {"a": entry}, **sections})
    box.apply()
    return json.loads((box.home / ".cursor/mcp.json").read_bytes())["mcpServers"]


def searched(box, query):
    return [tool["name"] for tool in json.loads(box.run("tool", "search", query, "--json").out)["tools"]]


def test_it_can_be_turned_off_and_forgotten_while_a_gateway_runs(box):
    entry = manifest(box, gateway={})["agentform"]
    with McpClient([entry["command"], *entry["args"]]) as client:
        teach(client)
        assert searched(box, "ticket") == ["a__create_issue"]
        manifest(box, gateway={"learn": False})
        teach(client, "chore")
        assert found(client, "ticket") == searched(box, "ticket") == []
        manifest(box, gateway={})
        assert (found(client, "ticket"), found(client, "chore")) == (["a__create_issue"], [])
        assert "forgotten" in box.run("tool", "forget").err
        assert found(client, "ticket") == []
    assert json.loads(box.run("tool", "forget", "--json").out)["forgotten"] is False


@pytest.mark.parametrize("examples", ["report a bug", ["raise a ticket", "report a bug"]])
def test_examples_find_a_tool_and_leave_its_server_direct(box, examples):
    entries = manifest(box, policies=[{"match": "a/create_issue", "examples": examples}])
    assert entries["a"]["command"] == sys.executable
    assert searched(box, "reporting bugs") == ["a__create_issue"]
