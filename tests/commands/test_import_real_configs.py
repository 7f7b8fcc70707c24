"""Configs collected from public repositories, through `import`. Nothing that they name is launched."""

import csv
from itertools import zip_longest

import pytest

from agentform.schema.values import lookup
from agentform.targets.agents import AGENTS
from agentform.targets.formats.document import Document
from support import SHARED_DATA, needs_shared_data

pytestmark = needs_shared_data

CONFIGS = SHARED_DATA / "configs"


def batches():
    """Each holds at most one parsable file for each agent."""
    if not CONFIGS.is_dir():
        return []
    by_agent = {}
    for row in csv.DictReader((CONFIGS / "SOURCES.tsv").read_text(encoding="utf-8").splitlines(), delimiter="\t"):
        if row["parses"] in ("yes", "empty"):
            by_agent.setdefault(row["file"].split("/")[0], []).append(row["file"])
    return [[file for file in batch if file] for batch in zip_longest(*by_agent.values())]


@pytest.mark.parametrize("files", batches(), ids=lambda files: files[0])
def test_each_entry_is_imported_or_explained_and_the_plan_changes_only_secrets(box, files):
    paths = {file.split("/")[0]: box.write(file, (CONFIGS / file).read_bytes()) for file in files}
    agents = "".join(f"  {agent}: {{path: '{path}'}}\n" for agent, path in paths.items())
    box.manifest(f"version: 1\nagents:\n{agents}")
    report = box.run("import", "--write", "--json", "--home", box.home).json

    told = {(agent, each["name"]) for each in report["servers"] for agent in each["agents"]}
    told |= {(each["where"].split()[0], each["name"]) for each in report["left"] if each["reason"]}
    for conflict in report["conflicts"]:
        told |= {(agent, conflict["name"]) for each in conflict["definitions"] for agent in each["where"]}
    for agent, path in paths.items():
        entries = lookup(Document.parse(path.read_bytes(), AGENTS[agent].mcp.format).value, AGENTS[agent].mcp.key)
        assert {(agent, name) for name in (entries if isinstance(entries, dict) else ())} <= told

    summary = box.run("plan", "--json").json["summary"]
    assert summary["update"] == len({(each["agent"], each["server"]) for each in report["export"]})
    assert not any(summary[kind] for kind in ("delete", "adopt", "conflict", "drift"))
    # A secret that an agent cannot take from the environment needs the wrapper, whose bundle counts as new.
    assert summary["create"] == 0 or summary["bundles"]
