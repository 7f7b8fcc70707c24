"""The context that 527 real tools take: listed natively, and through the gateway with the searches of real tasks.

The data is LiveMCPBench's, in ../shared/data/tool-search: 70 servers, and the 175 searches that a model sent to another
search tool for 47 tasks. Each server is a process behind the real gateway. A task costs the gateway's listing and all
of its searches, calls and replies, each counted once.
"""

import json
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import mean, median
from typing import TYPE_CHECKING

from measure import Home, scratch_home
from stdio_client import Connection, Json, Launch, connect

# A type checker knows the source folders, and not the names that they are installed under.
if TYPE_CHECKING:
    from api.context.tokens import ENCODING, best_tokenizer, estimate
    from api.tools.formats import signature
    from compiler.workspace.host import this_machine
    from gateway.core.tools import compact
else:
    from agentform.api.context.tokens import ENCODING, best_tokenizer, estimate
    from agentform.api.tools.formats import signature
    from agentform.compiler.workspace.host import this_machine
    from agentform.gateway.core.tools import compact

_ROOT = Path(__file__).resolve().parents[1]
DATA = _ROOT.parent / "shared" / "data" / "tool-search"
_SCRIPTED = _ROOT / "fixtures" / "servers" / "scripted.py"

Count = Callable[[str], int]


def set_up(home: Home, catalog: dict[str, list[Json]]) -> Launch:
    """One real process for each server of the catalog, behind the entry that `apply` writes."""
    servers: Json = {}
    for server, tools in catalog.items():
        name = re.sub(r"[^A-Za-z0-9-]+", "-", server).strip("-")
        home.write(f"{name}.json", json.dumps(tools))
        arguments = ["-S", str(_SCRIPTED), "--only-tools", "--tools", str(home.path / f"{name}.json")]
        servers[name] = {"command": sys.executable, "args": arguments}
    home.write("agentform.yaml", json.dumps({"version": 1, "agents": ["cursor"], "gateway": {}, "servers": servers}))
    home.run("lock")
    home.run("apply", "--yes")
    entry = json.loads((home.path / ".cursor/mcp.json").read_bytes())["mcpServers"]["agentform"]
    return Launch([entry["command"], *entry["args"]], {"HOME": str(home.path), "PATH": os.defpath}, home.path)


def opening_cost(connection: Connection, count: Count) -> int:
    info = {"name": "benchmark", "version": "1"}
    connection.send("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info})
    instructions = connection.receive()["instructions"]
    connection.send("tools/list", {})
    return count(instructions) + sum(count(compact(tool)) for tool in connection.receive()["tools"])


def search(connection: Connection, arguments: Json) -> tuple[str, str]:
    """The call as a model writes it, and the reply as it reads it."""
    call = {"name": "find_tools", "arguments": arguments}
    connection.send("tools/call", call)
    reply = connection.receive()["content"][0]["text"]
    if "missing" in json.loads(reply):
        sys.exit(f"The gateway does not know every server's tools: {json.loads(reply)['missing']}")
    return compact(call), reply


def run_task(connection: Connection, searches: list[Json], options: Json, count: Count) -> tuple[int, float]:
    """The tokens of its searches, and the share of its labelled tools that they found."""
    exchanges = [search(connection, {"query": each["query"], **options}) for each in searches]
    found = {tool["name"].partition("__")[2] for _, reply in exchanges for tool in json.loads(reply)["tools"]}
    wanted = {each["tool"] for each in searches[0]["relevant"]}
    return sum(count(call) + count(reply) for call, reply in exchanges), len(wanted & found) / len(wanted)


def print_estimate_error(catalog: dict[str, list[Json]], count: Count) -> None:
    listings = {
        "definitions": [[compact(tool) for tool in tools] for tools in catalog.values()],
        "names": [["".join(f"{name}__{tool['name']}\n" for tool in tools)] for name, tools in catalog.items()],
        "slim": [["".join(f"{name}__{signature(tool)}\n" for tool in tools)] for name, tools in catalog.items()],
    }
    print(f"\n{'Error of the estimate':<24}{'total':>8}{'median server':>15}{'lowest':>8}{'highest':>9}")
    for label, servers in listings.items():
        rough, exact = ([sum(map(each, texts)) for texts in servers] for each in (estimate, count))
        errors = [guess / truth - 1 for guess, truth in zip(rough, exact, strict=True) if truth]
        total, typical = sum(rough) / sum(exact) - 1, median(map(abs, errors))
        print(f"{label:<24}{total:>+8.1%}{typical:>15.1%}{min(errors):>+8.0%}{max(errors):>+9.0%}")


def main() -> None:
    if not DATA.is_dir():
        print("Skipped: ../shared/data/tool-search is absent.")
        return
    catalog: dict[str, list[Json]] = json.loads((DATA / "catalog.json").read_bytes())
    tasks: dict[str, list[Json]] = {}
    for each in map(json.loads, (DATA / "searches.jsonl").read_bytes().splitlines()):
        tasks.setdefault(each["task_id"], []).append(each)
    tokenizer = best_tokenizer(this_machine(None))
    count = tokenizer.count
    native = sum(count(compact(tool)) for tools in catalog.values() for tool in tools)
    unit = f"{ENCODING} tokens" if tokenizer.exact else f"estimated tokens. {tokenizer.hint}"
    print(f"{sum(map(len, catalog.values()))} tools, {len(catalog)} servers, {len(tasks)} tasks, in {unit}\n")
    print(f"Native listing: {native:,}")
    with scratch_home() as home, connect(set_up(home, catalog)) as connection:
        opening = opening_cost(connection, count)
        print(f"Gateway, before any search: {opening:,} ({opening / native:.1%})")
        searches = sum(map(len, tasks.values()))
        print(f"\n{f'With a task (of {searches} searches)':<32}  median    mean  highest  over native  tools found")
        for label, options in (("default limit", Json()), ("limit: 5", {"limit": 5})):
            results = [run_task(connection, each, options, count) for each in tasks.values()]
            costs = [opening + cost for cost, _ in results]
            figures = f"{median(costs):>8,.0f}{mean(costs):>8,.0f}{max(costs):>9,}"
            over, share = sum(cost > native for cost in costs), mean(found for _, found in results)
            print(f"{label:<32}{figures}{over:>13}{share:>13.0%}")
    if tokenizer.exact:
        print_estimate_error(catalog, count)


if __name__ == "__main__":
    main()
