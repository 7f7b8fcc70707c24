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
        self.hints, self.arrived = {}, []
        self.breakers = BreakerSet(self.events.append, lambda: self.now)

    def start(self, tool, arguments=None):
        definition = {"name": tool, "annotations": self.hints.get(tool, {})}
        return self.breakers.before(f"s/{tool}", definition, arguments, self.bundle, self.rules.get(tool, Rules()))

    def finish(self, attempt, result="same"):
        result = text_result(result) if isinstance(result, str) else result
        rules = self.rules.get(attempt.definition["name"], Rules())
        notices = asyncio.run(self.breakers.after(attempt, result, self.bundle, rules))
        self.message = notices[0]["text"] if notices else self.message
        return "notice" if notices else "ok"

    def call(self, tool, arguments=None, result="same", takes=0):
        try:
            attempt = self.start(tool, arguments)
            self.now += takes
            self.arrived.append(attempt.arguments)
            return self.finish(attempt, result)
        except Tripped as tripped:
            self.message = str(tripped)
            return tripped.breaker

    def calls(self, tools):
        return [self.call(tool) for tool in tools]


def test_nothing_trips_where_nothing_is_declared():
    assert set(Connection().calls("aaaababab")) == {"ok"}


def test_echo_stops_the_third_call_whatever_the_key_order_and_meta():
    client = Connection("echo")
    assert client.call("a", {"x": 1, "y": {"p": 1, "q": 2}}, {**text_result("secret"), "_meta": {"n": 1}}) == "ok"
    assert client.call("a", {"y": {"q": 2, "p": 1}, "x": 1}, {**text_result("secret"), "_meta": {"n": 2}}) == "ok"
    assert client.call("a", {"x": 1, "y": {"q": 2, "p": 1}}) == "echo"
    assert "Any other call also lifts this stop, and so does waiting 30 s" in client.message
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
    assert "waiting 20 s" in client.message


def test_slow_polling_goes_on_but_a_slow_call_is_no_pause():
    client = Connection("echo")
    for client.now in range(0, 300, 30):
        assert client.call("a") == "ok"
    assert [client.call("b", takes=60) for _ in range(3)] == ["ok", "ok", "echo"]


def test_concurrent_calls_count_once_their_results_are_known():
    client = Connection("echo")
    for attempt in [client.start("a") for _ in range(4)]:
        client.finish(attempt)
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
    assert "s/a -> s/b" in client.message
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


def with_defaults():
    return Connection(*DEFAULT_BREAKERS)


READING = [
    *((name, None, {}) for name in ("run_tests", "pytest", "runTests", "lint_file", "build", "browser_snapshot")),
    *((name, None, {}) for name in ("job_status", "get_deploy_status", "check_job", "poll", "ci_get_run", "wait")),
    *((name, None, {}) for name in ("run_test_suite", "test", "run_linter", "task_result", "order_status")),
    ("frobnicate", None, {"readOnlyHint": True}),
    ("run_command", {"command": "cd app && python -m pytest -q 2>&1 | tail -5"}, {}),
    ("bash", {"command": "sleep 5; gh run view 12"}, {}),
    ("query", {"sql": "SELECT state FROM jobs;"}, {}),
]
WRITING = [
    *((name, None, {}) for name in ("pay", "press_key", "send_test_email", "get_or_create_user", "set_status")),
    *((name, None, {}) for name in ("mark_read", "check_in", "trigger_build", "test_payment", "frobnicate", "?")),
    ("get_ticket", None, {"readOnlyHint": False}),
    ("run_tests", None, {"destructiveHint": True}),
    *(("bash", {"command": line}, {}) for line in ("pytest && ./deploy", "cat a >> b", "ls $(./pay)", "make test-pay")),
    ("query", {"sql": "SELECT 1; DELETE FROM jobs"}, {}),
]


@pytest.mark.parametrize(("tool", "arguments", "hints"), READING)
def test_a_read_is_judged_by_its_result(tool, arguments, hints):
    client = with_defaults()
    client.hints[tool] = hints
    results = ["1 failed"] * 4 + ["all passed"]
    assert [client.call(tool, arguments, each) for each in results] == ["ok", "ok", "echo", "echo", "ok"]
    assert "was called, and its result has not changed" in client.message


@pytest.mark.parametrize(("tool", "arguments", "hints"), WRITING)
def test_blind_resends_of_what_may_write_do_not_arrive(tool, arguments, hints):
    client = with_defaults()
    client.hints[tool] = hints
    assert [client.call(tool, arguments) for _ in range(20)] == ["ok"] * 2 + ["echo"] * 18
    assert len(client.arrived) == 2


@pytest.mark.parametrize("polls", range(1, 12))
@pytest.mark.parametrize("waiting", [None, ("wait", None), ("bash", {"command": "sleep 5"}), ("refresh", None)])
def test_the_end_of_a_job_is_seen_at_the_next_poll(waiting, polls):
    client = with_defaults()
    for _ in range(polls):
        client.call("job_status", result="running")
        client.now += 5
        if waiting:
            client.call(*waiting)
    assert client.call("job_status", result="finished") == "ok"


def test_a_read_that_changes_back_meanwhile_gets_through():
    client = Connection("echo")
    client.calls(["status"] * 2)
    slow = client.start("status")
    assert client.call("status", result="other", takes=1) == "ok"
    assert client.finish(slow) == "ok"


def test_a_cycle_of_reads_pauses_only_on_an_unchanged_result():
    client = Connection(cycle={"action": "pause"})
    client.calls(["status", "logs"] * 2)
    assert client.call("status", result="new") == "ok"
    assert client.calls(["status", "logs"] * 2 + ["status", "z"])[-2:] == ["cycle", "cycle"]
    assert client.breakers.resume()


@pytest.mark.parametrize("round_", [["press_key"], ["pay", "refresh"]])
def test_a_repeat_on_purpose_passes_once(round_):
    client, tool = with_defaults(), round_[0]
    client.calls(round_ * 2)
    assert client.call(tool) != "ok"
    assert '"agentform_repeat": 1 ' in client.message
    assert {client.call(tool, {"agentform_repeat": number}) for number in range(1, 10)} == {"ok"}
    assert {client.call(tool, {"agentform_repeat": 9}) for _ in range(20)} == {"echo"}
    assert '"agentform_repeat": 10 ' in client.message
    assert client.arrived[2 * len(round_) :] == [{}] * 9


def each_file(tool, result):
    return [(tool, {"path": f"src/{name}.py"}, result) for name in "abcdefgh"]


def polled(*results):
    return [("status", None, result) for result in results]


def among_news(*call):
    return [each for n in range(8) for each in (call, ("browser_snapshot", None, f"field {n}"))]


CLEAN = [
    "",
    "[]",
    "No lint errors found",
    "0 error(s)",
    "All checks passed!",
    '{"errors": []}',
    "Rule on. " * 60 + "0 issues",
]
ORDINARY = {
    **{f"clean lint: {result[-20:]}": each_file("lint", result) for result in CLEAN},
    "writes": each_file("write_file", ""),
    "acknowledgements": each_file("frobnicate", "OK"),
    "silent commands": [("bash", {"command": f"mkdir {name}"}, "") for name in "abcdefgh"],
    "a falling ETA": polled(*(f"Running, ETA {left} s" for left in range(300, 270, -5))),
    "a countdown": polled(*(f"Running, 0:04:{left} left" for left in range(50, 20, -5))),
    "a quicker query": polled(*(f"12 rows, took {ms} ms" for ms in (900, 700, 400, 8))),
    "a quicker query in JSON": polled(*(f'{{"rows": 12, "duration_ms": {ms}}}' for ms in (900, 700, 400, 8))),
    "a moving HEAD": polled(*(f"main is at {digit * 39}a" for digit in "12345")),
    "another commit fails": polled(*(f"Failed: commit {digit * 39}a" for digit in "12345")),
    "the newest record": polled(*(f"Latest: {n * 8}-aaaa-bbbb-cccc-{n * 12}" for n in "12345")),
    "tabbing through a form": among_news("press_key", {"key": "Tab"}, "Pressed Tab"),
    "waits while a job advances": among_news("wait", {"seconds": 5}, "Waited for 5"),
    "sleeps while a job advances": among_news("bash", {"command": "sleep 5"}, ""),
    "mending a query error by error": [
        ("query", {"sql": f"SELECT {', '.join(names)} FROM t WHERE x"}, f"Error: no column {names[0]}")
        for names in ("abc", "bcd", "cde")
    ],
    "tests that stay green": among_news("run_tests", None, "40 passed"),
}
LOOPS = {
    "guesses against one answer": [("query", {"sql": f"SELECT {n}"}, "[]") for n in range(5)],
    "a call that recurs among others": [("look", {"at": at}, f"saw {at}") for at in "a1a2a3a4a"],
    "irregular rounds": [("look", {"at": at}, f"saw {at}") for at in "abcbacab"],
    "errors that differ by a trace": polled(*(f"Error: upstream broke (trace {n}x9k2)" for n in range(3))),
    "time that only passes": polled(*(f"Queued for {n} s" for n in (5, 10, 15))),
}


@pytest.mark.parametrize("case", ORDINARY)
def test_ordinary_work_hears_nothing(case):
    client = with_defaults()
    assert {client.call(*call) for call in ORDINARY[case]} == {"ok"}


@pytest.mark.parametrize("case", LOOPS)
def test_a_loop_gets_its_notice(case):
    client = with_defaults()
    *earlier, last = (client.call(*call) for call in LOOPS[case])
    assert (set(earlier), last) == ({"ok"}, "notice")
