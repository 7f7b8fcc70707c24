"""Commands for agents that have none: a skill that only the user starts."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from ....targets.agents import REFERENCE_AGENT
from ....targets.prompts.translation import as_skill, skill_name
from ....targets.skill_views import choose_folders, read_folders
from ....targets.spec.agent import Agent
from ...engine.claims import Text
from ...engine.nodes import is_marked
from ...workspace.host import real
from ...workspace.trees import MARK_FILE
from ..skills.skill import Skill
from .delivery import Delivery
from .sources import Sourced

_MARK = "Made by agentform from a command. Edit that instead.\n"


class SkillDelivery:
    def __init__(self, delivery: Delivery) -> None:
        self.delivery, context = delivery, delivery.context
        self.agents, project = context.agents, context.workspace.places.project
        given = {name: read_folders(agent, context.machine, project) for name, agent in self.agents.items()}
        self._named = {real(folder): folder for folders in reversed(given.values()) for folder in folders}
        self._readers = {name: list(map(real, folders)) for name, folders in given.items()}
        skills: Sequence[Skill] = context.gathered_by("skills")
        self._skills = {skill.name: skill for skill in skills}
        self._roots = {skill.root for skill in skills}
        self._choose = cache(partial(choose_folders, self._readers, lists_twice=frozenset(self._readers)))
        workspace = context.workspace
        self._ours = {
            real(workspace.places.path(view.path).parent) for view in workspace.owns.views if view.kind == "commands"
        }

    def give(self, each: Sourced) -> set[str]:
        """Returns the agents that have it as a skill now, and so need no command."""
        remarks, name = self.delivery.remarks, skill_name(each.prompt)
        needy = {agent for agent in each.agents & self.agents.keys() if not self.delivery.folders(self.agents[agent])}
        needy = frozenset(agent for agent in needy if self._readers[agent])
        reached: set[str] = set()
        for folder in self._choose(needy):
            readers = [self.agents[agent] for agent, folders in self._readers.items() if folder in folders]
            meant = [agent for agent in readers if agent.id in needy]
            if self._is_taken(name, meant):
                message = (
                    f"{', '.join(agent.id for agent in meant)} has a skill of the same name as {{}}, and gets only that"
                )
                remarks.add(each, "command-hidden", message, "If they do different things, rename one.")
                reached |= {agent.id for agent in meant}
                continue
            self._write(each, folder, name, readers)
            reached |= {agent.id for agent in readers}
            for agent in readers:
                shown = self.delivery.workspace.places.name(self._named[folder])
                if agent.id not in needy:
                    how = "as a skill and not as a command" if agent.id in each.agents else "too"
                    message = f"{agent.id} gets {{}} {how}, as it reads {shown}, where {meant[0].id} must find it"
                    remarks.add(
                        each,
                        "shared-folder",
                        message,
                        f"To avoid that, leave {meant[0].id} out of the source's `agents`.",
                    )
                elif agent.user_only_skills is None:
                    remarks.lost(each, agent.id, "being started only by the user")
        return reached

    def _is_taken(self, name: str, agents: Sequence[Agent]) -> bool:
        if name in self._skills and any(agent.id in self._skills[name].agents for agent in agents):
            return True
        places = (folder / name for agent in agents for folder in self._readers[agent.id])
        return any(place not in self._ours and not is_marked(place) and _is_anothers(place) for place in places)

    def _write(self, each: Sourced, folder: Path, name: str, readers: Sequence[Agent]) -> None:
        delivery, place, ids = self.delivery, self._named[folder] / name, [agent.id for agent in readers]
        made = as_skill(each.prompt, readers)
        for agent in each.agents.intersection(ids):
            for what in made.lost:
                delivery.remarks.lost(each, agent, what)
        delivery.write(each, place / "SKILL.md", made.page, REFERENCE_AGENT.prompts["commands"], ids)
        beside = {path: text for a in readers if a.user_only_skills for path, text in a.user_only_skills.files.items()}
        # Without it, a source of skills or an import on another machine would take this for a hand-made skill.
        if delivery.workspace.tracking.top(folder) or any(folder.is_relative_to(root) for root in self._roots):
            beside[MARK_FILE] = _MARK
        for path, text in beside.items():
            delivery.claim(each, place / path, Text(text), ids)


def _is_anothers(place: Path) -> bool:
    return (place / "SKILL.md").is_file()
