import os

import pytest

from support.reference_servers import NAMES, contents, probe_as_command, with_data

pytestmark = pytest.mark.agents


def passing(box, network, server):
    # No limit that a busy machine could miss.
    box.manifest({"agents": ["claude-code"], "probe": {"p95": "5s"}})
    done = probe_as_command(network, server, box.folder, os.environ)
    assert done.code == 0, done.text
    assert {check["status"] for check in done.json["servers"][0]["checks"]} == {"pass"}
    return done.json["servers"][0]


@pytest.mark.parametrize("name", NAMES)
def test_a_reference_server_passes_with_its_data_unchanged(box, network, name):
    data = box.home / "data"
    server = with_data(name, data)
    before = contents(data)
    passing(box, network, server)
    assert contents(data) == before


def test_the_git_server_passes_where_there_is_no_repository(box, network):
    server = with_data("mcp-server-git", box.home / "data") | {"args": []}
    assert passing(box, network, server)["tools"][0]["arguments"]["repo_path"].endswith("empty-repository")
