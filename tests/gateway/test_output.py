import json
import os
import re
from pathlib import Path

import pytest
import toon_format

from agentform.gateway.bundle import Rules
from agentform.gateway.chain import spill as spill_module
from agentform.gateway.chain.shaping import reformat, shape
from agentform.gateway.chain.spill import Spill
from agentform.gateway.core.tools import ToolError, compact, text_result
from support import posix_only

TABLE = [{"id": number, "name": f"row {number}", "open": True} for number in range(20)]
IMAGE = {"type": "image", "data": "AAAA", "mimeType": "image/png"}


@pytest.fixture
def spill(tmp_path):
    return Spill(tmp_path / "cache", True)


def cut(spill, text, **limit):
    *shown, notice = (block["text"] for block in shape(text_result(text), Rules(limit=limit), spill)["content"])
    path = Path(re.search(r"hours in (.*)", notice)[1])
    return "".join(shown), path


def test_minifying_changes_only_the_space_between_tokens():
    text = ' { "a" : 1.10, "a" : [ 1E400, -0, ' + "9" * 5000 + ' ],\n "b c\\" " : "\\u00e9 \\\\" }\n'
    assert reformat(text, "json") == '{"a":1.10,"a":[1E400,-0,' + "9" * 5000 + '],"b c\\" ":"\\u00e9 \\\\"}'


@pytest.mark.parametrize("output", ["json", "toon", "auto"])
@pytest.mark.parametrize("text", ["a  b", " 42 ", "[1 2]", "[ NaN ]", "{ }\n{ }", "[ " * 5000], ids=range(6))
def test_other_text_stays(text, output):
    assert reformat(text, output) == text


@pytest.mark.parametrize("text", ['{"a":1,"a":2}', "[0.12345678901234567890123]", "[1e400]", "{}"])
def test_toon_that_would_lose_something_falls_back(text):
    assert reformat(text, "toon") == text


def test_auto_takes_toon_only_where_it_is_clearly_smaller():
    assert toon_format.decode(reformat(json.dumps(TABLE), "auto")) == TABLE
    nested = {"a": {"b": {"c": {"d": [[1], {"e": 2}]}}}}
    assert reformat(json.dumps(nested), "auto") == compact(nested) != reformat(json.dumps(nested), "toon")


def test_only_text_blocks_change(spill):
    block = {"type": "text", "text": json.dumps(TABLE), "annotations": {"priority": 1}}
    result = {"content": [block, IMAGE], "structuredContent": {"rows": TABLE}, "isError": True, "more": 1}
    assert shape(result, Rules(), spill) is result
    assert shape(result, Rules(output="json"), spill) == {
        **result,
        "content": [{**block, "text": compact(TABLE)}, IMAGE],
    }
    asking = {**result, "resultType": "input_required"}
    assert shape(asking, Rules(output="json", limit={"bytes": 1}), spill) is asking


def test_the_limit_covers_all_text_blocks_together(spill):
    first, second, third = (text_result(letter * 6)["content"][0] for letter in "abc")
    *blocks, _ = shape({"content": [first, second, third, IMAGE]}, Rules(limit={"bytes": 10}), spill)["content"]
    assert blocks == [first, {"type": "text", "text": "bbb"}, IMAGE]


def test_text_at_the_limit_is_not_cut(spill):
    result = text_result("a\nb\n")
    assert shape(result, Rules(limit={"bytes": 4, "lines": 2}), spill) is result


@pytest.mark.parametrize("limit", [{"bytes": 1}, {"bytes": 10}, {"lines": 2}, {"bytes": 17, "lines": 1}])
def test_the_pages_add_up_to_the_whole(spill, limit):
    whole = "é😀中\r\nline\n\n\ud83d" * 5
    text, path = cut(spill, whole, **limit)
    assert path.read_bytes().decode("utf-8", "surrogatepass") == whole
    while text != whole:
        page, _, footer = spill.page(path.stem, len(text.encode("utf-8", "surrogatepass"))).rpartition("\n")
        text += page
        assert page and whole.startswith(text) and footer.endswith("the end.") == (text == whole)


@posix_only
def test_the_file_is_private(spill):
    _, path = cut(spill, "abc", bytes=1)
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)


def test_a_connection_pages_only_its_own(spill, tmp_path):
    _, path = cut(spill, "abc", bytes=1)
    for pager, name, offset in (
        (Spill(tmp_path / "cache", True), path.stem, 0),
        (spill, str(path), 0),
        (spill, path.stem, -1),
        (spill, path.stem, 3),
    ):
        with pytest.raises(ToolError):
            pager.page(name, offset)


def test_files_expire_and_are_bounded(spill, monkeypatch):
    monkeypatch.setattr(spill_module, "MAX_TOTAL_BYTES", 25)
    _, expired = cut(spill, "abc", bytes=1)
    os.utime(expired, (0, 0))
    with pytest.raises(ToolError):
        spill.page(expired.stem, 0)
    paths = [cut(spill, "x" * 10, bytes=1)[1] for _ in range(4)]
    assert not expired.exists() and paths[-1].exists() and sum(map(Path.exists, paths)) == 2


def test_what_cannot_be_kept_is_not_cut(tmp_path):
    (tmp_path / "results").write_text("a file in the folder's place")
    result = text_result("abc")
    assert shape(result, Rules(limit={"bytes": 1}), Spill(tmp_path, True)) is result
