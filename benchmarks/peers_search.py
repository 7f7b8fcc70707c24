"""The gateway's CPU time for a search of 5,000 real tools, once it has learned all that it keeps."""

import json
import sqlite3
import sys
from contextlib import closing
from itertools import product
from statistics import median, quantiles

from contenders import agentform_for
from measure import ROOT, Budgets, Home, scratch_home
from stdio_client import Connection, Json, connect

SEARCHED_TOOLS = 5_000
MEDIAN_MS = 5
LESSONS = 1_000

_SEARCH_DATA = ROOT.parent / "shared" / "data" / "tool-search"
_SCRIPTED = ROOT / "fixtures" / "servers" / "scripted.py"


def measure_search() -> Budgets:
    if not _SEARCH_DATA.is_dir():
        print("Search is skipped: ../shared/data/tool-search is absent.\n")
        return {}
    with scratch_home() as home:
        first, times = _search_times(home)
    print(f"Search CPU: the first {first:.0f} ms, then 95th percentile {quantiles(times, n=20)[-1]:.2f} ms\n")
    return {f"median search of {SEARCHED_TOOLS:,} tools, CPU ms": (median(times), MEDIAN_MS)}


def _search_times(home: Home) -> tuple[float, list[float]]:
    """The gateway's CPU milliseconds for the search that builds its index, and then for each recorded query."""
    catalog: dict[str, list[Json]] = json.loads((_SEARCH_DATA / "catalog.json").read_bytes())
    real = [{**tool, "name": f"{tool['name']}_{server}"} for server, listed in catalog.items() for tool in listed]
    servers: Json = {}
    for start in range(0, SEARCHED_TOOLS, len(real)):
        home.write(f"tools-{start}.json", json.dumps(real[: SEARCHED_TOOLS - start]))
        arguments = [str(_SCRIPTED), "--only-tools", "--tools", str(home.path / f"tools-{start}.json")]
        servers[f"s{start}"] = {"command": sys.executable, "args": arguments}
    launch = agentform_for(home, servers).launch

    def search(connection: Connection, query: str) -> tuple[float, Json]:
        before = connection.cpu_seconds()
        connection.send("tools/call", {"name": "find_tools", "arguments": {"query": query}})
        answer = json.loads(connection.receive()["content"][0]["text"])
        return (connection.cpu_seconds() - before) * 1000, answer

    recorded = [json.loads(line)["query"] for line in (_SEARCH_DATA / "searches.jsonl").read_bytes().splitlines()]
    with connect(launch) as connection:  # Fills the catalog too, so that no server runs during the measurement.
        connection.list_tools()
        for one, other in product(recorded, repeat=2):
            found = search(connection, " ".join([*one.split()[:2], *other.split()]))[1]["tools"]
            simple = [each for each in found if not each["inputSchema"].get("required") and "destructive" not in each]
            if simple:
                connection.send("tools/call", {"name": "call_tool", "arguments": {"name": simple[0]["name"]}})
                connection.receive()
            if _lessons(home) >= LESSONS:
                break
        else:
            sys.exit(f"The gateway did not learn {LESSONS} queries.")
    with connect(launch) as connection:
        connection.list_tools()
        first, _ = search(connection, "weather")
        if search(connection, "")[1]["total"] < SEARCHED_TOOLS:
            sys.exit(f"The gateway does not know all {SEARCHED_TOOLS} tools.")
        return first, [search(connection, query)[0] for query in recorded]


def _lessons(home: Home) -> int:
    if not (store := home.path / ".cache/agentform/lessons.sqlite").exists():
        return 0
    with closing(sqlite3.connect(store)) as database:
        return database.execute("SELECT count(*) FROM lessons").fetchone()[0]
