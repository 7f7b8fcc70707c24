import asyncio
import tracemalloc

import pytest

from agentform.gateway.bundle import DEFAULT_BREAKERS, Bundle, Rules
from agentform.gateway.chain.breakers.breakers import BreakerSet, Tripped
from agentform.gateway.core.tools import error_result, text_result
from agentform.gateway.search import embeddings


class Connection:
    """`call` gives "ok", "notice", or the name of the breaker that stopped it."""

    def __init__(self, *defaults, **changed):
        changed |= {name: {} for name in defaults}
        self.bundle = Bundle(breakers={name: DEFAULT_BREAKERS[name] | changed[name] for name in changed}, model="m")
        self.now, self.events, self.rules, self.message = 0.0, [], {}, ""
        self.breakers = BreakerSet(self.events.append, lambda: self.now)

    def start(self, tool, arguments=None):
        self.breakers.before(f"s/{tool}", arguments, self.bundle, self.rules.get(tool, Rules()))

    def finish(self, tool, arguments=None, result="same"):
        result = text_result(result) if isinstance(result, str) else result
        rules = self.rules.get(tool, Rules())
        passed = asyncio.run(self.breakers.after(f"s/{tool}", arguments, result, self.bundle, rules))
        if passed is result:
            return "ok"
        assert {**passed, "content": passed["content"][:-1]} == result
        self.message = passed["content"][-1]["text"]
        return "notice"

    def call(self, tool, arguments=None, result="same", takes=0):
        try:
            self.start(tool, arguments)
        except Tripped as tripped:
            self.message = str(tripped)
            return tripped.breaker
        self.now += takes
        return self.finish(tool, arguments, result)

    def calls(self, tools):
        return [self.call(tool) for tool in tools]


def test_nothing_trips_where_nothing_is_declared():
    assert set(Connection().calls("aaaababab")) == {"ok"}


def test_echo_stops_the_third_call_whatever_the_key_order_and_meta():
    client = Connection("echo")
    assert client.call("a", {"x": 1, "y": {"p": 1, "q": 2}}, {**text_result("secret"), "_meta": {"n": 1}}) == "ok"
    assert client.call("a", {"y": {"q": 2, "p": 1}, "x": 1}, {**text_result("secret"), "_meta": {"n": 2}}) == "ok"
    assert client.call("a", {"x": 1, "y": {"q": 2, "p": 1}}) == "echo"
    assert "A changed result, any other call, or a pause of 30 s" in client.message
    assert client.events == [{"kind": "trip", "breaker": "echo", "tool": "s/a"}]


def test_a_changed_result_or_another_call_resets_echo():
    client = Connection("echo")
    assert [client.call("a", result=text) for text in "12333"] == ["ok"] * 4 + ["echo"]
    client.rules["b"] = Rules(echo=False)
    assert client.calls("baaa") == ["ok"] * 3 + ["echo"]
    assert client.call("a", {"page": 2}) == "ok"


def test_stopped_calls_neither_prolong_nor_lift_a_block():
    client, outcomes = Connection("echo"), []
    for client.now in range(0, 70, 10):
        outcomes.append(client.call("a"))
    assert outcomes == ["ok", "ok", "echo", "echo", "ok", "ok", "echo"]
    assert "again in 20 s" in client.message


def test_slow_polling_goes_on_but_a_slow_call_is_no_pause():
    client = Connection("echo")
    for client.now in range(0, 300, 30):
        assert client.call("a") == "ok"
    assert [client.call("b", takes=60) for _ in range(3)] == ["ok", "ok", "echo"]


def test_concurrent_calls_count_once_their_results_are_known():
    client = Connection("echo")
    for _ in range(4):
        client.start("a")
    for _ in range(4):
        client.finish("a")
    assert client.call("a") == "echo"


def test_calls_without_a_result_prove_nothing():
    client = Connection(*DEFAULT_BREAKERS)
    for tool in "aaababab":
        client.start(tool)
    assert client.calls("aaa") == ["ok", "ok", "echo"]


def test_input_rounds_are_no_repeats():
    client = Connection(*DEFAULT_BREAKERS)
    assert {client.call("a", result={"resultType": "input_required"}) for _ in range(5)} == {"ok"}
    assert client.calls("aaa") == ["ok", "ok", "echo"]


@pytest.mark.parametrize(("override", "passed"), [(True, 2), ({"repeats": 100}, 99)])
def test_a_policy_turns_a_breaker_on(override, passed):
    client = Connection()
    client.rules["a"] = Rules(echo=override)
    assert client.calls("a" * (passed + 1)) == ["ok"] * passed + ["echo"]


@pytest.mark.parametrize("round_", ["ab", "abc", "aab", "abac", "abcde"])
def test_a_cycle_is_blocked_whole_until_another_call(round_):
    client = Connection("cycle")
    assert client.calls(round_ * 4) == ["ok"] * 2 * len(round_) + ["cycle"] * 2 * len(round_)
    assert " -> ".join(f"s/{tool}" for tool in round_) in client.message
    assert client.calls("z" + round_) == ["ok"] * (len(round_) + 1)


def test_what_is_no_cycle():
    assert set(Connection("cycle").calls("abcdef" * 3 + "z" * 12)) == {"ok"}
    client = Connection("cycle")
    for number in range(10):
        assert [client.call("wait"), client.call("status", result=f"{number}%")] == ["ok", "ok"]
    client.rules["a"] = Rules(cycle=False)
    assert set(client.calls("ab" * 5)) == {"ok"}


def test_a_cycle_expires():
    client = Connection(cycle={"window": 12})
    client.calls("abcdef" * 2)
    client.now = 299
    assert client.call("a") == "cycle"
    client.now = 300
    assert set(client.calls("abcdef" * 2)) == {"ok"}


def test_a_pause_holds_every_call_until_a_person_resumes():
    client = Connection(cycle={"action": "pause"})
    assert not client.breakers.resume()
    assert client.calls("ababa")[-1] == "cycle"
    client.now = 10_000
    assert client.call("z") == "cycle"
    assert "agentform resume" in client.message
    assert "s/a -> s/b" in client.breakers.paused
    assert client.breakers.resume()
    assert set(client.calls("abab")) == {"ok"}
    assert [event["kind"] for event in client.events] == ["trip", "pause", "trip", "resume"]


def test_stagnation_adds_a_notice_from_the_third_result_and_expires():
    client, outcomes = Connection("stagnation"), []
    for number in range(4):
        outcomes.append(client.call("a", {"try": number}, error_result("No luck")))
        client.call("other", result=str(number))
    assert outcomes == ["ok", "ok", "notice", "notice"]
    assert "last 4 results of s/a" in client.message
    client.now = 300
    assert client.call("a", {"try": 9}, error_result("No luck")) == "ok"


def test_embedding_compares_with_the_result_two_back(monkeypatch):
    class Model:
        async def similarity(self, old, new):
            return 0.88 if old == new else 0.87

    monkeypatch.setattr(embeddings, "embedder", lambda folder: Model())
    client = Connection(stagnation={"detector": "embedding"})
    assert [client.call("a", result=text) for text in "xyxyz"] == ["ok", "ok", "notice", "notice", "ok"]
    assert [event["score"] for event in client.events if event["kind"] == "similarity"] == [0.88, 0.88, 0.87]


def test_without_the_model_the_text_detector_decides():
    assert Connection(stagnation={"detector": "embedding"}).calls("aaa") == ["ok", "ok", "notice"]


@pytest.mark.parametrize("result", [{}, {"content": None}, {"content": [1, {"text": 2}]}, text_result("\ud800")])
def test_odd_results_pass(result):
    client = Connection(*DEFAULT_BREAKERS)
    assert [client.call("a", "\ud800", result) for _ in range(3)] == ["ok", "ok", "echo"]


def test_results_are_not_kept():
    client = Connection(*DEFAULT_BREAKERS)
    tracemalloc.start()
    try:
        for number in range(150):
            client.call(f"tool{number}", result="x" * 300_000 + str(number))
        assert tracemalloc.get_traced_memory()[0] < 4_000_000
    finally:
        tracemalloc.stop()
