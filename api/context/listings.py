"""`stats --context`: what each way of listing the user's own tools and skills would cost."""

from dataclasses import replace

from ...compiler.commands.declared import loadouts, open_setup
from ...compiler.kinds.skills.served import skill_text
from ...compiler.workspace.host import Options, cache_folder
from ...gateway.catalog.catalog import last_seen_tools
from ...gateway.core.service import Json
from ...gateway.hub.preview import Preview
from ..tools.formats import signature
from .cost import Meter, pinned_catalog
from .tokens import ENCODING, best_tokenizer, download_tokenizer


def context_report(options: Options, *, download: bool) -> Json:
    setup, workspace, skills = open_setup(options)
    machine, bundle = workspace.machine, setup.desired.bundle
    tokenizer = download_tokenizer(machine) if download else best_tokenizer(machine)
    pinned = pinned_catalog(workspace.lock_section)
    seen = {
        spec.name: pinned[spec.name] if spec.name in pinned else last_seen_tools(cache_folder(machine), spec.launch_key)
        for spec in bundle.servers
    }
    meter = Meter({name: tools for name, tools in seen.items() if tools is not None}, tokenizer)
    servers: list[Json] = [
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
        "exact": tokenizer.exact,
        "encoding": ENCODING,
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
