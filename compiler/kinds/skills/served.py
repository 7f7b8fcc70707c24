"""The skills that the gateway serves, as the bundle holds them."""

from collections.abc import Iterator, Sequence

from ....schema.diagnostics import Diagnostic, Location, warning
from ....schema.files import to_text
from ....schema.values import Value
from ....targets.skill_views import read_folders
from ....targets.spec.agent import with_mcp
from ...engine.claims import Desired
from ...workspace.host import real
from ..kind import Context
from .skill import Skill
from .walk import SKILL_FILE


def served_skills(context: Context, skills: Sequence[Skill]) -> tuple[list[dict[str, Value]], list[Diagnostic]]:
    """Those with `mode: gateway`; and where there is a gateway, all skills of the agents that have no folder."""
    machine, project = context.workspace.machine, context.workspace.places.project
    candidates = with_mcp(context.agents.values()) if context.source.manifest.gateway is not None else ()
    folderless = {each.id for each in candidates if not read_folders(each, machine, project)}
    has_mcp = {each.id for each in with_mcp(context.agents.values())}
    served: list[dict[str, Value]] = []
    problems: list[Diagnostic] = []
    for skill in skills:
        on_demand = skill.on_demand & has_mcp
        if not (agents := sorted(on_demand | (skill.agents & folderless))):
            continue
        if on_demand:
            served.append({**(entry := on_demand_entry(skill)), "agents": agents})
            problems += _links_out(skill, entry)
        else:
            about = {"name": skill.name, "description": skill.description}
            served.append({**about, "text": skill_text(skill), "folder": str(skill.folder), "agents": agents})
    return served, problems


def unequal_sharers(context: Context, desired: Desired) -> Iterator[Diagnostic]:
    """Agents of one file have one gateway entry, which cannot tell them apart."""
    entry, skills = desired.bundle.name, [each for each in desired.bundle.skills if "files" in each]
    sharers: dict[object, set[str]] = {}
    for doc in desired.docs:
        if (mcp := context.agents[doc.agent].mcp) is not None:
            sharers.setdefault((real(doc.path), (*mcp.key, entry)), set()).add(doc.agent)
    for place in dict.fromkeys(
        (real(claim.doc.path), claim.path) for claim in desired.values if claim.path[-1] == entry
    ):
        agents = sharers.get(place, set())
        if unequal := [each["name"] for each in skills if 0 < len(agents.intersection(each["agents"])) < len(agents)]:
            message = (
                f"{' and '.join(sorted(agents))} share one gateway entry, so all or none of them get `{unequal[0]}`"
                + (f" and {len(unequal) - 1} more skills" if unequal[1:] else "")
            )
            remedy = "Give them the same skills, or each a file of its own."
            yield warning("shared-skills", message, remedy, context.source.locate("skills"))


def on_demand_entry(skill: Skill) -> dict[str, Value]:
    """It names the files and holds none of them, so that a gateway with hundreds of skills still starts at once."""
    folder, main = real(skill.folder), real(skill.folder / SKILL_FILE)
    # As stow leaves a skill: each file is a link into one other folder.
    if main.parent != folder and all(real(folder / name) == main.parent / name for name in skill.tree.files):
        folder = main.parent
    files = [name for name in skill.tree.files if name != SKILL_FILE and real(folder / name).is_relative_to(folder)]
    entry = {"name": skill.name, "description": skill.description, "folder": str(folder), "files": files}
    return entry if main.is_relative_to(folder) else {**entry, "linked": str(main)}


def skill_text(skill: Skill) -> str:
    name = next(name for name in skill.tree.files if name.lower() == "skill.md")
    return to_text((skill.folder / name).read_bytes(), "replace")


def _links_out(skill: Skill, entry: dict[str, Value]) -> Iterator[Diagnostic]:
    if names := sorted(skill.tree.files.keys() - {SKILL_FILE, *entry["files"]}):
        more = f" and {len(names) - 1} more" if len(names) > 1 else ""
        message = f"the gateway follows no link out of the skill `{skill.name}`, so it leaves out {names[0]}{more}"
        remedy = "Put the file itself there, or give the skill a source with `mode: link`."
        yield warning("skill-incomplete", message, remedy, Location(str(skill.folder / names[0])))
