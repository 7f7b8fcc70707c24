"""`stats --context`: what each way of listing the user's own tools and skills would cost."""

from collections.abc import Sequence
from dataclasses import replace

from ...cli.views.context import Report, aligned, some_names, unit
from ...cli.views.terminal import count, line, note
from ...compiler.commands.loadouts import loadouts, open_setup
from ...compiler.runtime.needs import skill_text
from ...compiler.workspace.host import Options, cache_folder
from ...gateway.catalog.catalog import TOOLS, CatalogEntry
from ...gateway.hub.preview import Preview
from ..tools.formats import signature
from .cost import Meter, pinned_catalog
from .tokens import best_tokenizer, download_tokenizer

_LISTINGS = {
    "native": "every definition, as its server lists it",
    "names": "`agentform tool list`",
    "slim": "`agentform tool list --slim`",
    "gateway": "all servers behind the gateway, before any search",
}


def context_report(options: Options, *, download: bool) -> Report:
    setup, workspace, skills = open_setup(options)
    machine, bundle = workspace.machine, setup.desired.bundle
    tokenizer = download_tokenizer(machine) if download else best_tokenizer(machine)
    pinned = pinned_catalog(workspace.lock_section)
    seen = {
        spec.name: pinned[spec.name]
        if spec.name in pinned
        else CatalogEntry(cache_folder(machine), spec.launch_key).items.get(TOOLS)
        for spec in bundle.servers
    }
    meter = Meter({name: tools for name, tools in seen.items() if tools is not None}, tokenizer)
    servers: list[Report] = [
        {
            "server": name,
            "tools": len(tools),
            "tokens": meter.definitions(tools),
            "source": "lock" if name in pinned else "cache",
        }
        for name, tools in meter.catalog.items()
    ]
    gateway = Preview(replace(bundle, skills=[]), None, meter.catalog)
    reachable = gateway.reachable
    return {
        **tokenizer.describe(),
        "hint": tokenizer.hint,
        "listings": {
            "native": sum(each["tokens"] for each in servers),
            "names": meter.text("".join(f"{tool['name']}\n" for tool in reachable)),
            "slim": meter.text("".join(f"{signature(tool)}\n" for tool in reachable)),
            "gateway": meter.definitions(gateway.listed) + meter.text(gateway.instructions),
        },
        "skills": {
            "count": len(skills),
            "listed": sum(meter.text(f"{skill.name}: {skill.description}\n") for skill in skills),
            "loaded": sum(meter.text(skill_text(skill)) for skill in skills),
        },
        "agents": [
            {"agent": agent, "tokens": meter.cost(agent, loadout).tokens} for agent, loadout in loadouts(setup).items()
        ],
        "servers": sorted(servers, key=lambda each: -each["tokens"]),
        "unknown": sorted(seen.keys() - meter.catalog.keys()),
    }


def print_context(report: Report) -> None:
    servers, skills, native = report["servers"], report["skills"], report["listings"]["native"]
    if servers or skills["count"]:
        tools = count(sum(each["tools"] for each in servers), "tool")
        line(f"{tools} of {count(len(servers), 'server')}, and {count(skills['count'], 'skill')}, in {unit(report)}.")
    elif not report["unknown"]:
        note("The manifest has no servers or skills to count.")
    if servers:
        listings = report["listings"].items()
        rows = [(name, f"{tokens:,}", f"{tokens / native:.1%}" if native else "-") for name, tokens in listings]
        _print_table(("LISTING", "TOKENS", "OF NATIVE"), rows, list(_LISTINGS.values()))
    if skills["count"]:
        rows = [(key, f"{skills[key]:,}") for key in ("listed", "loaded")]
        _print_table(("SKILLS", "TOKENS"), rows, ["names and descriptions", "every SKILL.md; each is read on use"])
    if servers:
        rows = [(each["agent"], f"{each['tokens']:,}") for each in report["agents"]]
        _print_table(("AGENT", "TOKENS"), rows, ["tool definitions, as the manifest routes them"])
        rows = [(each["server"], f"{each['tokens']:,}", f"{each['tools']:,}") for each in servers]
        remarks = ["not pinned: as it last listed them" * (each["source"] == "cache") for each in servers]
        _print_table(("SERVER", "NATIVE", "TOOLS"), rows, remarks)
    if report["unknown"]:
        note(f"Not pinned, so not counted: {some_names(report['unknown'])}. `agentform lock` pins servers.")
    if report["hint"] and (servers or skills["count"]):
        note(report["hint"])


def _print_table(headings: tuple[str, ...], rows: Sequence[Sequence[str]], remarks: list[str]) -> None:
    first, *others = aligned([headings, *rows])
    line()
    line((first, "bold"))
    for text, remark in zip(others, [*remarks, *[""] * len(others)], strict=False):
        line(text, (f"  {remark}" if remark else "", "dim"))
