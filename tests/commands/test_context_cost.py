import json
import os
import socket
import sys
import threading
from contextlib import contextmanager
from dataclasses import replace

import pytest

from agentform.api.context.tokens import estimate
from agentform.cli.views.plan.layout import shown_rows
from agentform.cli.views.plan.rows import row_text
from agentform.compiler.commands.planner import plan_apply
from agentform.compiler.report.document import describe
from agentform.compiler.workspace.host import Options
from agentform.schema.stored.lock import LOCK_NAME, PinnedTools, parse_lock
from support import FIXTURES, SHARED_DATA, git, needs_shared_data
from support.hubs import write_tools
from support.mcp_client import McpClient
from support.skill_sources import commit_all, write_skill

VOCABULARY = os.environ.get("TIKTOKEN_CACHE_DIR")
needs_vocabulary = pytest.mark.skipif(not VOCABULARY, reason="TIKTOKEN_CACHE_DIR names no folder with o200k_base")


def tool(name, words):
    schema = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
    return {"name": name, "description": " ".join(["Handle the given path."] * words), "inputSchema": schema}


READ, ERASE, QUERY = tool("read", 30), tool("erase", 60), tool("query", 120)
CATALOG = {"files": [ERASE, READ], "db": [QUERY]}
FILES, DB = {"command": "files-mcp"}, {"command": "db-mcp"}


def compact(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def tokens(*tools):
    return sum(estimate(compact(each)) for each in tools)


def pin(box, catalog=CATALOG):
    path, manifest = box.folder / LOCK_NAME, box.folder / "agentform.yaml"
    lock = parse_lock(path.read_bytes() if path.exists() else None, path)
    servers = {
        server: PinnedTools(tools={each["name"]: {k: v for k, v in each.items() if k != "name"} for each in tools})
        for server, tools in catalog.items()
    }
    path.write_bytes(lock.dump_with(manifest, lock.section(manifest).replacing(servers=servers)))


def declare(box, **settings):
    box.manifest({"agents": ["claude-code", "codex"], "servers": {"files": FILES, "db": DB}, **settings})


def costs(box, **options):
    rows = box.run("plan", "--json", **options).json["context"]["agents"]
    return {each["agent"]: (each["before"], each["after"]) for each in rows}


def without_tiktoken(box):
    return {"PYTHONPATH": str(box.write("site/sitecustomize.py", "import sys; sys.modules['tiktoken'] = None").parent)}


@contextmanager
def refusing_proxy():
    """An environment in which every download ends here, and the requests that arrived."""
    requests = []
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def serve():
            while True:
                with listener.accept()[0] as connection:
                    if not (data := connection.recv(4096)):
                        return
                    requests.append(data)
                    connection.sendall(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")

        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        yield {"HTTPS_PROXY": f"http://127.0.0.1:{listener.getsockname()[1]}"}, requests
        socket.create_connection(listener.getsockname()).close()
        thread.join()


def test_a_plan_shows_each_agents_cost_in_every_view(box):
    declare(box, servers={"files": FILES, "db": {**DB, "agents": ["codex"]}, "new": {"command": "new-mcp"}})
    pin(box)
    files, both = tokens(READ, ERASE), tokens(READ, ERASE, QUERY)
    context = box.run("plan", "--json").json["context"]
    assert context["exact"] is False
    assert context["agents"] == [
        {"agent": "claude-code", "before": 0, "after": files, "unpinned": ["new"]},
        {"agent": "codex", "before": 0, "after": both, "unpinned": ["new"]},
    ]
    for view in ("text", "markdown"):
        shown = " ".join(box.run("plan", "--format", view).out.split())
        assert "in estimated tokens" in shown
        assert f"codex 0 -> {both:,} (+{both:,})" in shown
        assert "Not pinned, so not counted: new." in shown


def test_before_is_what_the_files_hold_and_after_follows_policies_and_switches(box):
    declare(box, agents=["claude-code", "codex", "gemini"])
    pin(box)
    box.apply()
    everything = tokens(READ, ERASE, QUERY)
    policies = [{"match": "files/erase", "access": "deny"}]
    declare(box, servers={"files": FILES, "db": {**DB, "enabled": False}}, policies=policies)
    assert costs(box) == {
        "claude-code": (everything, tokens(READ)),
        "codex": (everything, tokens(READ)),
        "gemini": (everything, 0),
    }
    box.apply()
    (box.home / ".claude.json").unlink()
    declare(box)
    assert costs(box) == {"claude-code": (0, everything), "codex": (tokens(READ), everything)}


def test_no_pins_or_no_changes_cost_no_work_and_no_words(box):
    def is_silent():
        result = box.run("plan", env={"PYTHONPROFILEIMPORTTIME": "1"})
        assert "import time" in result.err
        return "Context" not in result.out and "context_cost" not in result.err

    declare(box)
    assert is_silent()
    pin(box)
    assert not is_silent()
    box.apply()
    assert is_silent()


@pytest.mark.parametrize(
    "settings",
    [
        {"gateway": {}},
        {"gateway": {"direct_tools": ["db/*"]}, "policies": [{"match": "files/read", "auto_approve": True}]},
        {"gateway": {"surface": "full"}, "policies": [{"match": "files/erase", "access": "deny"}]},
    ],
)
def test_the_gateways_cost_is_that_of_what_it_really_lists(box, settings):
    script = ["-S", str(FIXTURES / "servers/scripted.py"), "--only-tools", "--tools"]
    servers = {
        name: {"command": sys.executable, "args": [*script, str(write_tools(box, name, tools))]}
        for name, tools in CATALOG.items()
    }
    declare(box, agents=["cursor"], servers=servers, **settings)
    pin(box)
    planned = costs(box)["cursor"][1]
    box.apply()
    entry = json.loads(box.read(".cursor/mcp.json"))["mcpServers"]["agentform"]
    with McpClient([entry["command"], *entry["args"]]) as client:
        client.call("find_tools", {"query": ""})
    with McpClient([entry["command"], *entry["args"]]) as client:
        assert planned == tokens(*client.tools()) + estimate(client.hello["instructions"])
    declare(box, agents=["cursor"], servers=servers)
    assert costs(box)["cursor"] == (planned, tokens(READ, ERASE, QUERY))


def test_a_gateway_that_was_applied_elsewhere_has_an_unknown_cost(box):
    declare(box, scope="project", gateway={})
    pin(box)
    box.apply()
    elsewhere = box.write("elsewhere/.keep", "").parent
    assert costs(box, env={"HOME": str(elsewhere)})["codex"][0] is None
    assert "unknown ->" in box.run("plan", "--home", elsewhere).out


def test_a_change_of_pinned_tools_is_told_by_their_names(box):
    declare(box)
    pin(box)
    plan = plan_apply(Options(None, None, None))
    files = PinnedTools(tools={"read": {"description": "Reworded."}, "write": {}, "move": {}})
    report = describe(replace(plan, lock=plan.lock.replacing(servers={"files": files})))
    assert [row_text(row).strip() for row in shown_rows(report, verbose=True)][-6:-1] == [
        "- tools of db  1 tool",
        "~ tools of files  2 tools -> 3 tools",
        "added: move, write",
        "removed: erase",
        "changed: read",
    ]
    assert "Handle the given path" not in json.dumps(report)


def test_a_budget_fails_a_check_that_is_in_sync(box):
    everything = tokens(READ, ERASE, QUERY)
    declare(box, budget={"tokens": everything})
    assert "not pinned, so not counted against the budget: db, files" in box.run("check", code=2).err
    pin(box)
    box.apply()
    assert box.run("check").err == ""

    declare(box, budget={"tokens": everything - 1})
    result = box.run("check", code=2)
    assert result.out.startswith("Over budget")
    assert f"{everything:,} tokens in claude-code, codex; the budget is {everything - 1:,}" in result.err
    assert "agentform.yaml:" in result.err
    assert "Add `gateway: {}`" in result.err
    assert "**Over budget:**" in box.run("check", "--format", "markdown", code=2).out
    assert "title=agentform%3A over-budget" in box.run("check", "--format", "github", code=2).out

    declare(box, budget={"tokens": 10}, gateway={})
    assert "warning: agentform.yaml" in box.run("plan").err
    declare(box, budget={"tokens": everything - 1}, gateway={})
    box.apply()
    assert box.run("check", "--json").json["budget"]["exceeded"] is False


def test_a_checkout_is_held_to_its_budget_under_every_profile(box):
    servers = {"files": FILES, "db": {**DB, "route": "gateway", "when": {"profile": "work"}}}
    settings = {"scope": "project", "servers": servers, "profiles": {"work": {}}, "gateway": {"direct_tools": ["db/*"]}}
    declare(box, **settings, budget={"tokens": tokens(QUERY)})
    pin(box)
    box.apply()
    git(box.folder, "init", "-q")
    commit_all(box.folder)
    box.run("check")
    assert "(profile work)" in box.run("check", "--repo", code=2).err


def test_stats_compares_the_listings_and_the_skills(box):
    write_skill(box.folder / "skills/review", body="Read every line. " * 100)
    servers = {"files": FILES, "db": DB, "new": {"command": "new-mcp"}}
    declare(box, servers=servers, skills={"sources": ["./skills"]})
    pin(box)
    before = box.snapshot()
    report = box.run("stats", "--context", "--json").json
    listings = report["listings"]
    assert listings["native"] == tokens(READ, ERASE, QUERY)
    assert listings["names"] == estimate("files__erase\nfiles__read\ndb__query\n")
    assert listings["names"] < listings["slim"] < listings["gateway"] < listings["native"]
    assert report["skills"]["loaded"] == estimate((box.folder / "skills/review/SKILL.md").read_text())
    assert 0 < report["skills"]["listed"] < 20
    assert ([each["server"] for each in report["servers"]], report["unknown"]) == (["db", "files"], ["new"])
    shown = box.run("stats", "--context")
    assert "3 tools of 2 servers, and 1 skill, in estimated tokens." in shown.out
    assert "not counted: new" in shown.err
    assert box.snapshot() == before
    assert "--download needs --context" in box.run("stats", "--download", code=1).err


def test_stats_uses_what_an_unpinned_server_last_listed(box):
    declare(box, servers={"demo": {"command": sys.executable, "args": ["-m", "agentform.gateway.demo_server"]}})
    box.apply()
    assert box.run("stats", "--context", "--json").json["unknown"] == ["demo"]
    slim = box.run("tool", "list", "--slim").out
    report = box.run("stats", "--context", "--json").json
    assert (report["servers"][0]["source"], report["listings"]["slim"]) == ("cache", estimate(slim))


def test_only_a_download_that_was_asked_for_touches_the_network(box):
    declare(box)
    pin(box)
    box.write(".cache/agentform/tiktoken/another-vocabulary", "")
    with refusing_proxy() as (env, requests):
        assert box.run("plan", "--json", env=env).json["context"]["exact"] is False
        assert "--download" in box.run("stats", "--context", env=env).err
        assert requests == []
        failure = box.run("stats", "--context", "--download", env=env, code=1).err
        assert len(requests) == 1
    assert box.read(".cache/agentform/.gitignore") == "*\n"
    assert "cannot get the o200k_base vocabulary: 403" in failure
    assert ".[tokens]" in box.run("stats", "--context", env=without_tiktoken(box)).err


@needs_vocabulary
@needs_shared_data
def test_tiktoken_makes_counts_exact_and_leaves_the_verdict_alone(box):
    catalog = json.loads((SHARED_DATA / "tool-search/catalog.json").read_bytes())
    catalog = {f"s{index}": tools for index, tools in enumerate(catalog.values())}
    declare(box, servers=dict.fromkeys(catalog, FILES), budget={"tokens": 92_000})
    pin(box, catalog)
    exact, rough = {"TIKTOKEN_CACHE_DIR": VOCABULARY}, without_tiktoken(box)
    assert costs(box, env=exact)["codex"][1] == pytest.approx(90_917, rel=0.002)  # As published with the data.
    assert 92_000 < costs(box, env=rough)["codex"][1] < 90_917 * 1.05
    box.apply()
    verdicts = [box.run("check", "--json", env=env, code=2).json["budget"] for env in (exact, rough)]
    assert verdicts[0] == verdicts[1]
