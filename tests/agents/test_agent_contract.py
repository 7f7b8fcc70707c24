"""What must hold for every agent, so that a new declaration is tested by being listed."""

from contextlib import suppress
from pathlib import Path

import pytest

from agentform.schema.values import lookup, nest
from agentform.targets.agents import AGENTS
from agentform.targets.formats.document import Document
from agentform.targets.formats.edits import Put
from agentform.targets.servers.entries import Inexpressible
from agentform.targets.servers.respelling import defeating_keys
from agentform.targets.spec.machine import Machine
from support.real_agents import REAL_AGENTS
from support.real_agents_more import MORE_AGENTS
from support.real_agents_started import STARTED_AGENTS
from support.rendering import entry, fields, problems

pytestmark = pytest.mark.parametrize("agent", AGENTS)

URL = "https://mcp.example.com/mcp"
AWKWARD = ["C:\\Users\\u\\s.js", "\"a\" 'b'", "one\ntwo", "no", "1.10", "é", "", "$5", "# x"]
CHANGES = [
    ({}, {"args": ["a"]}),
    ({}, {"args": ["${A}"]}),
    ({}, {"env": {"A": "1"}}),
    ({}, {"env": {"A": "${A}"}}),
    ({"env": {"A": "${A}"}}, {"env": {"A": "${B}"}}),
    ({"env": {"A": "${A}"}}, {"env": {"A": "${A:-d}"}}),
    ({}, {"cwd": "/srv"}),
    ({"cwd": "/srv/"}, {"cwd": "/srv/${A}"}),
    ({}, {"timeout": 2}),
    ({"timeout": 2}, {"timeout": 2.5}),
    ({}, {"enabled": False}),
    ({}, {"url": URL}),
    ({"url": URL}, {"url": URL + "${A}"}),
    ({"url": URL}, {"url": URL, "timeout": 2}),
    ({"url": URL}, {"url": URL, "headers": {"X": "1"}}),
    ({"url": URL}, {"url": URL, "headers": {"X": "${A}"}}),
    ({"url": URL, "headers": {"X": "${A}"}}, {"url": URL, "headers": {"X": "${A:-d}"}}),
    ({"url": URL, "headers": {"X": "${A}"}}, {"url": URL, "headers": {"X": "Bearer ${A}"}}),
]


@pytest.mark.parametrize("os", ["linux", "macos", "windows"])
def test_paths_stay_under_home_when_no_variable_is_set(agent, os, box):
    machine = Machine(os, box.home, {})
    files, traces = AGENTS[agent].mcp.user_files(machine), AGENTS[agent].traces(machine)
    assert files and traces
    assert all(path.is_relative_to(box.home) and path != box.home for path in files + traces)
    assert not any(Path(name).is_absolute() or ".." in name for name in AGENTS[agent].mcp.project_files)


@pytest.mark.parametrize(("before", "after"), CHANGES)
def test_every_setting_is_written_or_refused(agent, before, after):
    with suppress(Inexpressible):
        assert entry(agent, **after) != entry(agent, **before)


@pytest.mark.parametrize("settings", [after for _, after in CHANGES])
def test_our_own_entry_does_not_defeat_itself(agent, settings):
    with suppress(Inexpressible):
        rendered = fields(agent, **settings) or {}
        assert defeating_keys(AGENTS[agent], nest(rendered), rendered) == []


def test_awkward_arguments_read_back_from_the_agents_format(agent):
    declared = AGENTS[agent]
    path = (*declared.mcp.key, "x")
    args = [argument for argument in AWKWARD if (agent, argument) != ("crush", "$5")]
    written = Document.parse(b"", declared.mcp.format).edit([Put(path, entry(agent, args=args))]).encode()
    read = lookup(Document.parse(written, declared.mcp.format).value, path)
    assert (read["args"] if "args" in read else read["command"][1:]) == args


def test_problems_never_quote_a_value(agent):
    secret = "s3cr3t"
    text = f"{secret} $HOME $${{HOME}} {{env:X}} $${{env:X}} ${{A:-{secret}}}"
    for settings in ({"args": [text], "env": {"A": text}, "cwd": text}, {"url": text, "headers": {"X": text}}):
        for problem in problems(agent, **settings):
            assert secret not in repr(problem)
            assert problem.reason.startswith(("it ", "its ")) and problem.remedy.endswith(".")


def test_extra_is_for_the_named_agent_only(agent):
    extra = {agent: {"oauth": {"scopes": ["a"], "port": 1}}, "another": {"other": 1}}
    assert fields(agent, extra=extra) == {**fields(agent), ("oauth", "scopes"): ["a"], ("oauth", "port"): 1}


def test_a_project_entry_is_the_same_on_every_system(agent):
    linux, windows = (entry(agent, command="npx", scope="project", os=os) for os in ("linux", "windows"))
    assert linux == windows


def test_a_version_is_recorded_exactly_if_the_program_was_run(agent):
    evidence = AGENTS[agent].evidence
    assert (
        (evidence.kind == "run")
        == (evidence.version is not None)
        == (agent in REAL_AGENTS | MORE_AGENTS | STARTED_AGENTS)
    )
    if agent in REAL_AGENTS:
        assert evidence.version == REAL_AGENTS[agent].version


@pytest.mark.parametrize("settings", [after for _, after in CHANGES])
def test_agents_that_write_one_file_agree(agent, settings):
    for other in AGENTS.values():
        if set(other.mcp.project_files) & set(AGENTS[agent].mcp.project_files):
            with suppress(Inexpressible):
                assert entry(agent, scope="project", **settings) == entry(other.id, scope="project", **settings)
