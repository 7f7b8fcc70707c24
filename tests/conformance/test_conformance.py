"""The official conformance suite's scored server scenarios, through `wrap` and `serve`, in each pairing of eras."""

import json
import os
import re
import subprocess
import sys

import pytest
from ruamel.yaml import YAML

from support import AGENTFORM, FIXTURES, npm_cache, posix_only
from support.loopback import Loopback

pytestmark = [pytest.mark.agents, posix_only]

SUITE = "conformance", "@modelcontextprotocol/conformance", "0.2.0-alpha.12", "conformance"
REVISIONS = {"legacy": "2025-11-25", "modern": "2026-07-28"}
SCORED = {"legacy": 30, "modern": 37}
NO_BREAKERS = ["--no-echo", "--no-cycle", "--no-stagnation"]

EXPECTED_FAILURES = {
    ("modern", "legacy"): {
        "input-required-result-basic-elicitation": (
            "sep-2322-elicitation-incomplete",
            "It wants the question under the key `user_name`, and a legacy server's request carries no key.",
        ),
        "input-required-result-ignore-extra-params": (
            "sep-2322-ignore-unexpected-params",
            "It answers under the key `user_name` before any question, and a legacy server's request carries no key.",
        ),
    },
}
"""For a client's era and a server's: each scenario that cannot pass, the one check that it fails, and why."""


@pytest.fixture(scope="module")
def suite():
    return npm_cache.executable(*SUITE)


def scored_scenarios(suite, era):
    requirements = suite.resolve().parents[1] / "requirements" / f"{REVISIONS[era]}.yaml"
    return YAML(typ="safe").load(requirements)["server"]


def gateway_command(box, front, era):
    upstream = [sys.executable, str(FIXTURES / "servers" / "conformance.py"), "--era", era]
    http = [AGENTFORM, front, "--http", "--listen", "127.0.0.1:0", "--no-auth"]
    if front == "wrap":
        return [*http, *NO_BREAKERS, "--", *upstream]
    servers = {"fixture": {"command": upstream[0], "args": upstream[1:]}}
    manifest = {"version": 1, "agents": ["codex"], "gateway": {"surface": "full"}, "servers": servers}
    path = box.write("conformance/agentform.yaml", json.dumps(manifest).encode())
    subprocess.run([AGENTFORM, "apply", "-y", "-f", path], check=True, capture_output=True)
    return [*http, "-f", path]


def start_gateway(loopback, command):
    gateway = loopback.start(command, stderr=subprocess.PIPE)
    log = []
    for line in gateway.stderr:
        log.append(line)
        if address := re.search(r"http://127\.0\.0\.1:\d+", line):
            return f"{address[0]}/mcp"
    pytest.fail("The gateway did not start:\n" + "".join(log))


def run_suite(suite, command, folder, *selection):
    """The checks of each scenario that ran."""
    env = {**os.environ, "PATH": os.pathsep.join([str(npm_cache.node_folder()), os.environ["PATH"]])}
    with Loopback() as loopback:
        url = start_gateway(loopback, command)
        done = loopback.run([suite, "server", "--url", url, *selection, "-o", folder], env=env)
    reports = {
        re.fullmatch(r"server-(.+)-\d{4}-\d\d-\d\dT.+", path.parent.name)[1]: json.loads(path.read_bytes())
        for path in folder.glob("*/checks.json")
    }
    assert reports, done.text
    return reports


def shortcomings(checks):
    """Stricter than the suite's own score, which forgives a warning and a scenario that checked nothing."""
    found = {check["id"]: check.get("errorMessage") for check in checks if check["status"] in ("FAILURE", "WARNING")}
    return found if found or any(check["status"] == "SUCCESS" for check in checks) else {"nothing-checked": None}


@pytest.mark.parametrize("server", REVISIONS, ids="{}_server".format)
@pytest.mark.parametrize("client", REVISIONS, ids="{}_client".format)
@pytest.mark.parametrize("front", ["wrap", "serve"])
def test_scored_scenarios_pass_but_for_the_listed_ones(box, suite, front, client, server, tmp_path):
    command = gateway_command(box, front, server)
    scenarios = scored_scenarios(suite, client)
    assert len(scenarios) == SCORED[client]

    reports = run_suite(suite, command, tmp_path / "all", "--requirements", REVISIONS[client])
    if (client, server) == ("modern", "legacy"):
        # Some scenarios leave a question unanswered, and while one client's call waits on a shared legacy server, the
        # gateway refuses to guess whom another question is for. So these get a gateway each.
        for name in (name for name in scenarios if name.startswith("input-required-result-")):
            selection = "--scenario", name, "--spec-version", REVISIONS[client]
            reports[name] = run_suite(suite, command, tmp_path / name, *selection)[name]

    failed = {name: found for name in scenarios if (found := shortcomings(reports.get(name, [])))}
    expected = {name: [check] for name, (check, _) in EXPECTED_FAILURES.get((client, server), {}).items()}
    assert {name: list(found) for name, found in failed.items()} == expected, json.dumps(failed, indent=1)
