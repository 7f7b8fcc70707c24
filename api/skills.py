"""The operations on skill sources and the lock, which never touch an agent's folder."""

from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING

from ..compiler.commands.skills.catalog import Catalog
from ..compiler.kinds.skills.skill import Found
from ..compiler.workspace.host import Options, cache_folder, find_manifest, this_machine
from ..schema.diagnostics import Refusal, error

if TYPE_CHECKING:
    from ..compiler.commands.skills.updating import SourceUpdate
    from ..compiler.engine.plan import Plan
    from ..gateway.core.service import Json
    from .writing import Listener


def listed(options: Options) -> tuple[Catalog, list[Found]]:
    """All but the removed ones."""
    catalog = Catalog.open(options)
    return catalog, [found for found in catalog.discovery.found if found.status != "tombstoned"]


def search(options: Options, query: str, limit: int) -> tuple[Catalog, list[Found]]:
    from ..gateway.search.text import Entry, Index

    catalog, skills = listed(options)
    index = Index(Entry(found.name, _category(found), found.description, found.origin) for found in skills)
    return catalog, [skills[position] for position in index.search(query, limit=limit)]


def show(options: Options, name: str, file: str | None) -> "tuple[Json, str, str]":
    """The skill as the gateway would serve it, whatever its mode; the text of one file; and where the others are."""
    from ..compiler.kinds.skills.gather import read_skill
    from ..compiler.kinds.skills.served import on_demand_entry
    from ..compiler.kinds.skills.walk import unreadable
    from ..gateway.core.tools import ToolError
    from ..gateway.hub.skill_files import MAIN_FILE, read_file, whereabouts

    found = Catalog.open(options).require(name)
    if found.status == "tombstoned":
        raise Refusal(error("tombstoned", f"`{name}` was removed", f"`agentform skill restore {name}` brings it back."))
    if found.status == "skipped":
        raise Refusal(*(replace(problem, severity="error") for problem in found.problems))
    try:
        skill = on_demand_entry(read_skill(found))
        return skill, read_file(skill, file or MAIN_FILE), whereabouts(skill)
    except OSError as failure:
        raise Refusal(unreadable(failure, found.folder)) from None
    except ToolError as problem:
        raise Refusal(error("no-skill-file", f"cannot show {file or MAIN_FILE}", str(problem))) from None


def uses(options: Options) -> Counter[str]:
    from ..gateway.monitoring.usage import read_usage

    machine = this_machine(options.home)
    rows = read_usage(cache_folder(machine), str(find_manifest(options.manifest, machine)))
    uses = Counter[str]()
    for (_, _, name, way), counts in rows.items():
        if way == "skill":
            uses[name] += counts.calls
    return uses


def update(options: Options, listener: "Listener", name: str | None) -> "tuple[Plan, list[SourceUpdate]]":
    from ..compiler.commands.skills.updating import plan_update
    from .writing import carry_out_result

    return carry_out_result(options, listener, lambda: plan_update(options, name), lambda result: result[0])


def remove(options: Options, listener: "Listener", name: str, *, will_commit: bool) -> "Plan":
    from ..compiler.commands.skills.removal import plan_removal
    from .writing import carry_out

    return carry_out(options, listener, lambda: plan_removal(options, name, will_commit=will_commit))


def restore(options: Options, listener: "Listener", name: str) -> "Plan":
    from ..compiler.commands.skills.removal import plan_restoration
    from .writing import carry_out

    return carry_out(options, listener, lambda: plan_restoration(options, name))


def _category(found: Found) -> str:
    parent = found.folder.parent
    return " ".join(parent.relative_to(found.root).parts) if parent.is_relative_to(found.root) else ""
