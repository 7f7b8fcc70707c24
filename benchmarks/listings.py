"""The tokens of a list of tools, from agentform and from real mcptoon. Exits with 1 unless ours take fewer.

Both programs list the same running servers, which serve LiveMCPBench's tools from ../shared/data/tool-search.
"""

import json
import subprocess
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from context import DATA, Count, opening_cost, set_up
from installs import MCPTOON_SETTINGS, VERSIONS, python_program
from measure import AGENTFORM, Budgets, Home, go_offline, print_table, scratch_home, verdict
from stdio_client import Json, connect

if TYPE_CHECKING:
    from api.context.tokens import ENCODING, best_tokenizer
    from compiler.workspace.host import this_machine
else:
    from agentform.api.context.tokens import ENCODING, best_tokenizer
    from agentform.compiler.workspace.host import this_machine

_SOME = 255
_DETAILS = ("names", "summary")

Catalog = dict[str, list[Json]]


def of_the_largest_servers(catalog: Catalog, total: int) -> Catalog:
    chosen: Catalog = {}
    for server in sorted(catalog, key=lambda each: -len(catalog[each])):
        if room := total - sum(map(len, chosen.values())):
            chosen[server] = catalog[server][:room]
    return chosen


def output(home: Home, command: Sequence[str], **settings: str) -> str:
    env = home.environment(**settings)
    return subprocess.run(
        command, cwd=home.path, env=env, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", check=True
    ).stdout


def listings(catalog: Catalog, count: Count) -> dict[str, list[str]]:
    """By way of asking: the list of names, and the one with parameters."""
    with scratch_home() as home, connect(set_up(home, catalog)) as connection:
        opening_cost(connection, count)
        found: list[str] = []
        for detail in _DETAILS:
            connection.send("tools/call", {"name": "find_tools", "arguments": {"query": "", "detail": detail}})
            found.append(connection.receive()["content"][0]["text"])
        servers = json.loads((home.path / "agentform.yaml").read_bytes())["servers"]
        entries = {name: {"transport": "stdio", "command": [s["command"], *s["args"]]} for name, s in servers.items()}
        home.write("mcptoon.json", json.dumps({"servers": entries}))
        ours, theirs = [AGENTFORM, "tool", "list"], [python_program("mcptoon"), "manifest", "--full"]
        settings = {"MCPTOON_CONFIG_FILE": str(home.path / "mcptoon.json"), **MCPTOON_SETTINGS}
        output(home, theirs, **settings)  # Its first run prints a welcome.
        return {
            "mcptoon": [output(home, [*theirs, form], **settings) for form in ("--compact", "--slim")],
            "find_tools with detail": found,
            "tool list --detail": [output(home, [*ours, "--detail", detail]) for detail in _DETAILS],
            "tool list, and --slim": [output(home, ours), output(home, [*ours, "--slim"])],
        }


def main() -> int:
    if not DATA.is_dir():
        print("Skipped: ../shared/data/tool-search is absent.")
        return 0
    python_program("mcptoon")  # Now, while there is a network.
    go_offline("--offline")
    whole: Catalog = json.loads((DATA / "catalog.json").read_bytes())
    tokenizer = best_tokenizer(this_machine(None))
    print(f"mcptoon {VERSIONS['mcptoon']}; {f'{ENCODING} tokens' if tokenizer.exact else tokenizer.hint}\n")
    budgets: Budgets = {}
    for catalog in (of_the_largest_servers(whole, _SOME), whole):
        names = [tool["name"] for tools in catalog.values() for tool in tools]
        texts = listings(catalog, tokenizer.count)
        # Without `detail`, a long name is cut and ends in a digest.
        for way in list(texts)[:3]:
            if absent := [name for text in texts[way] for name in names if name not in text]:
                print(f"{way} does not spell out: {', '.join(sorted(set(absent)))}")
        tokens = {way: list(map(tokenizer.count, pair)) for way, pair in texts.items()}
        print_table(f"{len(names)} tools of {len(catalog)} servers", _DETAILS, tokens)
        for way in list(texts)[1:3]:
            for detail, figure, limit in zip(_DETAILS, tokens[way], tokens["mcptoon"], strict=True):
                budgets[f"{len(names)} tools, {way} {detail}"] = figure, limit - 1
    return verdict(budgets)


if __name__ == "__main__":
    sys.exit(main())
