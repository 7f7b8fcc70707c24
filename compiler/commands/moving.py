"""What a rollback must not bring back once the manifest's folder has moved: links and values that name the old one."""

import os
from collections.abc import Iterator
from pathlib import Path

from ...schema.diagnostics import Diagnostic, Location, error, warning
from ...schema.stored.state import Generation
from ..engine.nodes import NodeChange
from ..engine.plan import Plan
from ..report.masking import strings
from ..workspace.host import Places, real


def dead_ends(plan: Plan, generation: Generation) -> list[Diagnostic]:
    former = real(Places(plan.workspace.machine.home).path(generation.previous.manifest))
    links = [node for node in plan.nodes if _is_our_dead_link(plan, node)]
    if former == plan.workspace.manifest_path:
        remedy = "Put the skill's folder back, or run `agentform apply`."
        message = "this link comes back, but what it points to is gone"
        return [warning("broken-link", message, remedy, Location(str(node.path))) for node in links]
    gone = next((folder for folder in reversed(former.parents) if not folder.exists()), None)
    places = [*(node.shown for node in links), *(_naming(plan, generation, gone) if gone else ())]
    if not places:
        return []
    message = (
        f"generation {generation.number} was applied before this manifest moved here from "
        f"{generation.previous.manifest}, and {places[0]} would lead there again"
    )
    return [error("no-history", message, "Restore the older manifest with git, and apply it.")]


def _is_our_dead_link(plan: Plan, node: NodeChange) -> bool:
    """The user's own link goes back as it was, dead or not."""
    if node.after is None or node.after.kind != "link":
        return False
    is_ours = any(view.node == node.after for view in plan.record.owns.views)
    return is_ours and not os.path.exists(real(node.path.parent / node.after.content))


def _naming(plan: Plan, generation: Generation, gone: Path) -> Iterator[str]:
    def names_it(value: object) -> bool:
        return any(f"{gone}/" in f"{text}/" or f"{gone}\\" in text for text in strings(value))

    home = Places(plan.workspace.machine.home)
    written = (each.path for each in (*generation.writes, *generation.swaps))
    # The lock alone follows the manifest.
    yield from (name for name in written if home.path(name).is_relative_to(gone) and not name.endswith(".lock"))
    for file in plan.files:
        if any(names_it(field.after) for entry in file.entries for field in entry.fields):
            yield file.shown
    if generation.previous.served and names_it(generation.previous.served.bundle.get("servers")):
        yield "a server"
