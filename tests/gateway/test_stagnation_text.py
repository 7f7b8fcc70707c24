import json

import pytest

from agentform.gateway.chain.breakers.call_history import Answer, Attempt
from agentform.gateway.chain.breakers.stuck_text import Sample, is_stuck
from agentform.gateway.core.tools import text_result
from support import SHARED_DATA, needs_shared_data


def sample(args, text, err=False, tool="some/tool"):
    result = {**(text_result(text) if isinstance(text, str) else text), "isError": err}
    return Sample.of(Attempt.of(tool, {}, args), Answer.of(result))


@needs_shared_data
def test_the_recorded_pairs():
    pairs = map(json.loads, (SHARED_DATA / "stagnation" / "pairs.jsonl").read_bytes().splitlines())
    verdicts = [(pair["stuck"], is_stuck(sample(**pair["a"]), sample(**pair["b"]))) for pair in pairs]
    false_alarms, caught = verdicts.count((False, True)), verdicts.count((True, True))
    print(f"{false_alarms} false alarms, {caught} caught")
    assert len(verdicts) == 217
    assert false_alarms <= 2
    assert caught >= 40


PROSE = " ".join(f"Paragraph {number} explains topic {number * 7} at length." for number in range(40))


def failures(count):
    lines = [f"FAILED tests/test_app.py::test_{number} - AssertionError" for number in range(count)]
    return "\n".join([*lines, f"{count} failed, {40 - count} passed in 1.{count}s"])


def picture(data):
    return {"content": [{"type": "text", "text": "Screenshot"}, {"type": "image", "data": data}]}


PROGRESS = {
    "paging under a long header": (({"page": 1}, PROSE + " apples"), ({"page": 2}, PROSE + " pears")),
    "paging by cursor": (({"q": "x"}, PROSE + " apples"), ({"q": "x", "nextCursor": "b"}, PROSE + " pears")),
    "shrinking failures": (({}, failures(30), True), ({}, failures(29), True)),
    "shrinking failures, other flags": (({"run": "pytest"}, failures(30)), ({"run": "pytest -q"}, failures(29))),
    "a tally that equals an argument": (({"try": 3}, "3 failed", True), ({"try": 2}, "2 failed", True)),
    "different writes": (({"text": "a"}, "Paragraph added"), ({"text": "b"}, "Paragraph added")),
    "silent commands": (({"run": "mkdir a"}, ""), ({"run": "mkdir b"}, "")),
    "writes about errors": tuple(({"title": f"Error {n}"}, f"Heading 'Error {n}' added") for n in (1, 2)),
    "edits that show the file": tuple(({"new": word}, PROSE + word, False, "fs/edit_file") for word in "ab"),
    "a null error": tuple(({"id": n}, '{"ok": true, "error": null}') for n in (1, 2)),
    "clean checks": tuple(({"file": name}, "No errors found") for name in "ab"),
    "a clock": (({}, "2026-01-02T03:04:05Z"), ({}, "2026-01-02T03:04:09Z")),
    "a growing log": (({}, PROSE + " 40%"), ({}, PROSE + " 45%")),
    "another error": (({"a": 1}, "'path' is required", True), ({"path": 1}, "'mode' is required", True)),
    "Chinese writes": tuple(({"path": name}, f"已成功写入文件{name}") for name in ("报告", "总结")),
    "another Chinese error": (({"a": 1}, "错误：文件不存在"), ({"a": 2}, "错误：权限不足")),
    "another picture": (({}, picture("AAAA")), ({}, picture("BBBB"))),
    "other structured content": tuple(({}, {**text_result("ok"), "structuredContent": {"n": n}}) for n in (1, 2)),
    "a change deep in a huge result": tuple(({}, "x" * 100_000 + word + "x" * 100_000) for word in "ab"),
}
STUCK = {
    "only the time differs": (
        ({}, "Queued at 2026-01-02T03:04:05Z, 12ms"),
        ({}, "Queued at 2026-01-02T03:04:09Z, 7ms"),
    ),
    "only the request id differs": tuple(({"n": n}, f"Error: quota (request_id: r{n}x)") for n in (1, 2)),
    "the same failures": (({}, failures(3)), ({}, failures(3).replace("1.3s", "2.07s"))),
    "an echoed path": tuple(({"path": path}, f"No such file: {path}") for path in ("/a/b.txt", "./such/c.md")),
    "an error in JSON": tuple(({"id": name}, json.dumps({"error": f"Unknown {name}"})) for name in ("x1", "y2")),
    "a Chinese error": tuple(({"城市": name}, f"查询失败：未找到城市{name}的数据") for name in ("北京", "乌鲁木齐")),
    "a Chinese timeout": tuple(({"n": n}, f"请求超时，耗时{n}00毫秒") for n in (3, 4)),
    "fruitless searches": tuple(({"q": word}, f"No results for {word}") for word in ("cat", "kitten")),
    "a reworded search": tuple(({"query": words}, words + PROSE) for words in ("red fox", "red fox habitat")),
    "paging that is ignored": (({"page": 1}, PROSE), ({"page": 2}, PROSE)),
}


@pytest.mark.parametrize("case", PROGRESS)
def test_progress(case):
    assert not is_stuck(*(sample(*each) for each in PROGRESS[case]))


@pytest.mark.parametrize("case", STUCK)
def test_stuck(case):
    assert is_stuck(*(sample(*each) for each in STUCK[case]))
