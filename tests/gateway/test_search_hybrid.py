import asyncio
import json
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from statistics import mean

import pytest

from agentform.gateway.core.tools import Tool
from agentform.gateway.search import hybrid as search_hybrid
from agentform.gateway.search import vectors
from agentform.gateway.search.embeddings import DIMENSIONS, Model
from agentform.gateway.search.finding import Ranker
from support import SHARED_DATA, needs_shared_data, posix_only
from support.embedding_model import model_folder

VECTOR = bytes(4 * DIMENSIONS)


def tool(server, definition):
    return Tool(f"{server}__{definition['name']}", server, definition, False)


TOOLS = [
    tool("mail", {"name": "send", "description": "Send a message to a recipient"}),
    tool("sky", {"name": "forecast", "description": "Rain, wind and temperature for a city"}),
    tool("files", {"name": "read", "description": "Open a document on disk"}),
]


def ranked(ranker, query, tools=TOOLS):
    return [each.definition["name"] for each in asyncio.run(ranker.rank(tools, query))]


@pytest.mark.parametrize("model", [None, "absent"])
def test_without_a_model_words_still_match_and_a_note_says_so(tmp_path, model):
    ranker = Ranker("hybrid", model, tmp_path)
    assert ranked(ranker, "rain") == ["forecast"]
    assert "agentform models download" in ranker.note


def test_the_index_follows_the_tools():
    ranker = Ranker()
    assert ranked(ranker, "rain") == ["forecast"]
    assert ranked(ranker, "rain", TOOLS[::-1][1:]) == ["forecast"]
    assert ranked(ranker, "rain", TOOLS[::2]) == []
    assert ranker.note is None


@posix_only
def test_the_store_is_private_and_drops_what_was_unused_for_longest(tmp_path, monkeypatch):
    store = tmp_path / "vectors.sqlite"
    monkeypatch.setattr(vectors, "MAX_VECTORS", 2)
    vectors.save(store, {b"used": VECTOR, b"unused": VECTOR})
    monkeypatch.setattr(vectors, "today", lambda: 10**6)
    vectors.load(store, [b"used"])
    vectors.save(store, {b"new": VECTOR})
    assert list(vectors.load(store, [b"used", b"unused", b"new"])) == [b"used", b"new"]
    assert store.stat().st_mode & 0o777 == 0o600


def test_a_damaged_or_unwritable_store_is_only_empty(tmp_path):
    store = tmp_path / "vectors.sqlite"
    store.write_bytes(b"no database" * 100)
    vectors.save(store / "below-a-file", {b"a": VECTOR})
    assert vectors.load(store, [b"a"]) == {}
    vectors.save(store, {b"a": VECTOR, b"short": b"x"})
    assert vectors.load(store, [b"a", b"short"]) == {b"a": VECTOR}


def test_processes_share_the_store(tmp_path):
    store, digests = tmp_path / "vectors.sqlite", [bytes([number]) for number in range(12)]
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        list(pool.map(vectors.save, [store] * 12, [{digest: VECTOR} for digest in digests]))
    assert list(vectors.load(store, digests)) == digests


@pytest.mark.agents
def test_meaning_finds_what_words_miss_and_each_text_is_embedded_once(tmp_path, monkeypatch):
    assert ranked(Ranker(), "weather") == []
    assert ranked(Ranker("hybrid", str(model_folder()), tmp_path), "weather") == ["forecast"]
    embedded, embed = [], Model.embed
    monkeypatch.setattr(Model, "embed", lambda self, texts: embedded.extend(texts) or embed(self, texts))
    later = Ranker("hybrid", str(model_folder()), tmp_path)
    assert ranked(later, "read")[0] == "read"
    assert (embedded, later.note) == (["read"], None)
    assert ranked(later, "read", []) == []


@pytest.mark.agents
def test_a_search_that_cannot_wait_uses_words_and_the_work_goes_on(tmp_path, monkeypatch):
    async def scene():
        ranker = Ranker("hybrid", str(model_folder()), tmp_path)
        monkeypatch.setattr(search_hybrid, "WAIT_SECONDS", 0)
        assert await ranker.rank(TOOLS, "rain") == [TOOLS[1]]
        assert "still being embedded" in ranker.note
        monkeypatch.setattr(search_hybrid, "WAIT_SECONDS", None)
        assert await ranker.rank(TOOLS, "weather") == [TOOLS[1]]
        assert ranker.note is None

    asyncio.run(scene())


@pytest.mark.agents
@needs_shared_data
def test_share_of_a_tasks_tools_in_the_top_five(tmp_path, monkeypatch):
    monkeypatch.setattr(search_hybrid, "WAIT_SECONDS", None)
    catalog = json.loads((SHARED_DATA / "tool-search/catalog.json").read_bytes())
    tools = [tool(server, definition) for server, listed in catalog.items() for definition in listed]
    ranker = Ranker("hybrid", str(model_folder()), tmp_path)
    for queries, floor in (("tasks.jsonl", 0.50), ("searches.jsonl", 0.61)):
        wanted, found = {}, {}
        for each in map(json.loads, (SHARED_DATA / "tool-search" / queries).read_bytes().splitlines()):
            wanted[each["task_id"]] = {label["tool"] for label in each["relevant"]}
            found.setdefault(each["task_id"], set()).update(ranked(ranker, each["query"], tools)[:5])
        share = mean(len(found[task] & names) / len(names) for task, names in wanted.items())
        print(f"{queries}: {share:.3f}")
        assert share >= floor
