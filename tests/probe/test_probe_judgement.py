"""The probe's pure parts."""

import json
from pathlib import Path
from random import Random

import pytest

from agentform.gateway.bundle import Rules, ServerSpec
from agentform.gateway.probe.checks import duration, judge, percentile
from agentform.gateway.probe.evidence import Level, Observations
from agentform.gateway.probe.places import Places
from agentform.gateway.probe.schemas import InputSchema
from agentform.gateway.probe.settings import Thresholds, only_reads
from agentform.gateway.probe.subject import Attempt, judge_reply
from agentform.gateway.probe.values import candidates, cases
from agentform.schema.manifest.probe import Probe
from support import SHARED_DATA, git, needs_shared_data

NODE = {"type": "object", "properties": {"children": {"type": "array", "items": {"$ref": "#/$defs/node"}}}}


def judged(name, **evidence):
    checks = judge(Observations(about={"start_ms": 1}, **evidence), Thresholds(**Probe().model_dump()))
    return next(check for check in checks if check.name == name)


@pytest.mark.parametrize(
    "parameter",
    [
        {"type": "integer", "exclusiveMinimum": 10, "multipleOf": 5},
        {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
        {"type": "integer", "maximum": -3},
        {"type": "string", "minLength": 30},
        {"type": "string", "pattern": "^[0-9]+$"},
        {"type": "string", "default": 5},
        {"type": ["null", "boolean"]},
        {"anyOf": [{"type": "null"}, {"enum": ["a", "b"]}]},
        {"type": "array", "items": {"type": "integer"}, "minItems": 3, "uniqueItems": True},
        {"type": "array", "prefixItems": [{"type": "integer"}, {"const": "x"}]},
        {"allOf": [{"type": "object", "required": ["a"]}, {"properties": {"a": {"type": "integer"}}}]},
        {"$ref": "#/$defs/node"},
    ],
)
def test_arguments_satisfy_the_schema(parameter):
    definitions = {"node": NODE | {"required": ["children"]}}
    schema = InputSchema({"properties": {"it": parameter}, "required": ["it"], "$defs": definitions})
    assert schema.admits(candidates(schema, Random(1))[0]) is True


@pytest.mark.parametrize("parameter", [7, {"$ref": "#/properties/it"}, {"type": "odd"}, {"pattern": "("}])
def test_a_broken_schema_forbids_nothing(parameter):
    schema = InputSchema({"properties": {"it": parameter}, "required": ["it"]})
    assert {case.forbidden for case in cases(schema, candidates(schema, Random(1))[0])} == {False}


def test_a_reader_gets_a_repository_a_revision_and_a_choice_that_exist(box):
    properties = {"repoPath": {}, "revision": {}, "kind": {"description": "See 'a.example': 'local' or 'remote'."}}
    schema = InputSchema({"properties": properties, "required": list(properties)})

    def first(**server):
        places = Places(ServerSpec(name="any", **server), box.home / "cache")
        return candidates(schema, Random(1), places)[0]

    inner = box.folder / "inner"
    inner.mkdir()
    assert "No commits yet" in git(first(command="any", cwd=str(inner))["repoPath"], "status")
    git(box.folder, "init")
    assert first(command="any", cwd=str(inner)) == {"repoPath": "..", "revision": "HEAD", "kind": "local"}
    assert Path(first(command="any", cwd=str(box.home), args=[str(inner)])["repoPath"]) == box.folder
    assert first(url="http://127.0.0.1/mcp")["repoPath"] == "."


@needs_shared_data
def test_arguments_are_found_for_real_tools():
    catalog = json.loads((SHARED_DATA / "tool-search" / "catalog.json").read_text(encoding="utf-8"))
    tools = [tool for each in catalog.values() for tool in each]
    assert [tool["name"] for tool in tools if not candidates(InputSchema(tool["inputSchema"]), Random(1))] == []


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("Error: no route to the database", "hidden error"),
        ("Error fetching the page: 502", "hidden error"),
        ("KeyError: 'id'", "hidden error"),
        ('{"success": false}', "hidden error"),
        ('{"id": 4, "status": "error", "error": "the job failed"}', "ok"),
        ('{"error": null, "rows": []}', "ok"),
        ("Error handling is described in chapter 4.", "ok"),
        ("3 lines match\nError: disk full", "ok"),
    ],
)
def test_an_error_inside_a_success_is_told_from_data(text, kind):
    assert judge_reply({"content": [{"type": "text", "text": text}]})[0] == kind


def test_only_plain_readers_count_as_read_only():
    names = ["getUser", "list-files", "search_replace", "read_and_mark", "getaway", "query", "查询"]
    assert [name for name in names if only_reads({"name": name}, Rules())] == ["getUser", "list-files"]
    assert not only_reads({"name": "get", "annotations": {"readOnlyHint": True}}, Rules(destructive=True))


def test_a_short_run_fails_only_if_no_further_calls_could_save_it():
    timeout = Attempt("tool", {}, "timeout", 10)
    for name in ("latency", "errors"):
        assert [judged(name, timed=[timeout] * number).status for number in (2, 3)] == ["inconclusive", "fail"]


def test_saturation_is_where_more_calls_in_flight_gain_little():
    def summary(*seconds):
        levels = [Level(2**at, each, [Attempt("tool", {}, "ok", 0.1)] * 32) for at, each in enumerate(seconds)]
        return judged("concurrency", levels=levels, finished={"load"}).summary

    assert summary(8, 4, 3.9, 3.8).startswith("saturates at 2 ")
    assert summary(8, 4, 2, 1).startswith("not saturated at 8 ")


def test_figures():
    assert [percentile(range(1, 41), rank) for rank in (50, 95, 99)] == [20, 38, 40]
    assert [duration(each) for each in (0.314, 31.4, 3140)] == ["0.31 ms", "31 ms", "3.14 s"]
