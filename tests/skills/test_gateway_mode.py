"""`skills: {mode: gateway}`, from the manifest to what a client of the agent's entry reads."""

import json

import pytest

from support import git, posix_only
from support.hubs import call, found, listed, refusal
from support.mcp_client import McpClient, text_of
from support.skill_sources import write_skill

TOOL = "agentform__skill"
ON_DEMAND = {"sources": ["skills"], "mode": "gateway"}


@pytest.fixture
def tides(box):
    folder = box.folder / "skills/tides"
    box.write(
        folder / "SKILL.md", "---\nname: tides\ndescription: Predicts high water in a harbour.\n---\nSee ports.\n"
    )
    box.write(folder / "data/ports.md", "Dover\n")
    write_skill(box.folder / "skills/other")
    return folder


def entries(box):
    return json.loads(box.read(".claude.json")).get("mcpServers", {}) if (box.home / ".claude.json").exists() else {}


def views(box):
    return sorted(path.name for path in box.home.glob(".claude/skills/*"))


def served(box, skills=ON_DEMAND, **more):
    box.manifest({"agents": ["claude-code"], "skills": skills, **more})
    box.apply()
    entry = entries(box)["agentform"]
    return McpClient([entry["command"], *entry["args"]])


def read(client, **arguments):
    result = client.call(TOOL, arguments)
    assert not result.get("isError"), result
    return text_of(result)


@pytest.mark.parametrize("more", [{}, {"gateway": {}}, {"gateway": {"surface": "full"}}])
def test_a_model_finds_a_skill_reads_it_and_reaches_its_files(box, tides, more):
    with served(box, **more) as client:
        assert (listed(client), views(box)) == ([TOOL], [])
        assert TOOL in client.hello["instructions"]
        assert read(client, query="high water") == "tides: Predicts high water in a harbour."
        assert read(client) == "other tides"
        text = read(client, name="tides")
        assert all(part in text for part in ("See ports.", str(tides), "data/ports.md"))
        for spelling in ("data/ports.md", "./data/PORTS.md", str(tides / "data/ports.md")):
            assert read(client, name="tides", file=spelling) == "Dover\n"
        assert "Did you mean: tides?" in refusal(client.call(TOOL, {"name": "tide"}))
    box.run("check")


def test_beside_servers_the_search_for_tools_finds_skills_too(box, tides):
    with served(box, gateway={}, servers={"s": {"command": "absent-server"}}) as client:
        assert listed(client) == ["find_tools", "call_tool", "call_destructive_tool", TOOL]
        name = found(client, "harbour", server="agentform")[0]
        assert text_of(call(client, name, {"file": "data/ports.md"})) == "Dover\n"


def test_modes_change_in_one_transaction_and_servers_stay_direct(box, tides):
    manifest = {"agents": ["claude-code"], "servers": {"s": {"command": "run"}}}
    box.manifest({**manifest, "skills": {"sources": ["skills"]}})
    box.apply()
    linked = box.snapshot()
    box.manifest({**manifest, "skills": ON_DEMAND})
    box.apply()
    assert (views(box), sorted(entries(box)), entries(box)["s"]["command"]) == ([], ["agentform", "s"], "run")
    box.run("rollback", "--yes")
    assert (views(box), list(entries(box))) == (["other", "tides"], ["s"])
    box.apply()
    box.manifest({**manifest, "skills": {"sources": ["skills"]}})
    box.apply()
    assert box.snapshot() == linked


def test_one_source_has_a_mode_of_its_own(box, tides):
    write_skill(box.folder / "near/daily")
    with served(box, {"sources": ["near", {"path": "skills", "mode": "gateway"}]}) as client:
        assert (views(box), read(client)) == (["daily"], "other tides")


def test_a_project_is_checked_with_no_apply(box, tides):
    git(box.folder, "init")
    box.manifest({"scope": "project", "agents": ["claude-code"], "skills": ON_DEMAND})
    box.apply()
    assert str(box.folder) not in (box.folder / ".mcp.json").read_text()
    git(box.folder, "add", "-A")
    box.run("check", "--repo", env={"HOME": str(box.write("fresh/x", b"").parent)})


@posix_only
def test_only_the_skills_own_files_are_read(box, tides):
    outside = box.write("notes.txt", "private")
    box.write(tides / ".env", "private")
    (tides / "out.txt").symlink_to(outside)
    (tides / "in.md").symlink_to("data/ports.md")
    with served(box) as client:
        assert read(client, name="tides", file="in.md") == "Dover\n"
        for path in (tides / "data/ports.md", tides / "SKILL.md"):
            path.unlink()
            path.symlink_to(outside)
        for file in ("out.txt", ".env", "../other/SKILL.md", str(outside), "data/ports.md", "SKILL.md", "a\0"):
            assert "private" not in refusal(client.call(TOOL, {"name": "tides", "file": file})).replace(file, "")
    write_skill(tides)
    assert "follows no link out of the skill `tides`" in box.apply().text
    assert box.run("check", "--json").json["verdict"] == "partial"


@posix_only
def test_a_skill_of_linked_files_is_served_from_where_they_are(box, tides):
    for name in ("SKILL.md", "data/ports.md"):
        (link := box.folder / "stowed/tides" / name).parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(tides / name)
    with served(box, {**ON_DEMAND, "sources": ["stowed"]}) as client:
        assert read(client, name="tides", file="data/ports.md") == "Dover\n"
    box.run("check")


def test_a_long_file_comes_in_pages_and_a_binary_one_by_its_path(box, tides):
    whole = "".join(f"line {number}\n" for number in range(2000))
    box.write(tides / "long.md", whole)
    box.write(tides / "chart.png", b"\x89PNG\r\n\x1a\n\0\0")
    with served(box) as client:
        first, _, notice = read(client, name="tides", file="long.md").rpartition("\n")
        assert first + read(client, name="tides", file="long.md", offset=int(notice.split()[-1])) == whole
        assert str(tides / "chart.png") in refusal(client.call(TOOL, {"name": "tides", "file": "chart.png"}))


def test_a_denied_skill_is_neither_found_nor_read(box, tides):
    with served(box, policies=[{"match": "agentform/skill_tides", "access": "deny"}]) as client:
        assert read(client) == "other"
        refusal(client.call(TOOL, {"name": "tides"}))


def test_a_skill_that_needs_consent_is_read_only_by_the_way_that_asks(box, tides):
    with served(box, policies=[{"match": "agentform/skill_tides", "access": "ask"}]) as client:
        assert "call_tool" in refusal(client.call(TOOL, {"name": "tides"}))
        assert "call_tool" in listed(client)


def test_the_plan_stays_short(box):
    for number in range(100):
        write_skill(box.folder / f"skills/s{number}")
    box.manifest({"agents": ["claude-code"], "skills": ON_DEMAND})
    assert len(box.run("plan").out.splitlines()) < 20


def test_the_plan_says_where_skills_stay_in_the_context(box, tides):
    write_skill(box.home / ".claude/skills/homely")
    agents = {"claude-code": None, "plain": {"skills": "~/.plain/skills"}}
    box.manifest({"agents": agents, "skills": {**ON_DEMAND, "sources": ["skills", "~/.claude/skills"]}})
    said = box.apply().text
    assert "claude-code still lists the skill `homely`" in said
    assert "plain has no MCP" in said
    assert (box.home / ".plain/skills/tides/SKILL.md").exists()


def test_agents_of_one_entry_cannot_have_different_skills(box, tides):
    manifest = {"scope": "project", "agents": ["claude-code", "copilot"]}
    box.manifest({**manifest, "skills": ON_DEMAND})
    box.apply()
    box.run("check")
    box.manifest({**manifest, "skills": {**ON_DEMAND, "agents": {"copilot": {"exclude": ["tides"]}}}})
    box.apply()
    assert "share one gateway entry" in box.run("check").text


def test_skill_show_needs_no_apply(box, tides):
    box.write(tides / "wide.md", "Calais\r\n".encode("utf-16"))
    box.manifest({"agents": ["claude-code"], "skills": {"sources": ["skills"]}})
    shown = box.run("skill", "show", "tides")
    assert (shown.out, str(tides) in shown.err) == ((tides / "SKILL.md").read_text(), True)
    assert box.run("skill", "show", "tides", "wide.md").out == "Calais\n"
    assert box.run("skill", "show", "tides", "--json").json["files"] == ["data/ports.md", "wide.md"]
    assert "data/ports.md" in box.run("skill", "show", "tides", "../other/SKILL.md", code=1).err
    assert "tides" in box.run("skill", "show", "tide", code=1).err
