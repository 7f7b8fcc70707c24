"""Which folders give a skill to which agents. Pure: nothing here looks at the disk."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from .agents import AGENTS
from .spec.agent import Agent
from .spec.machine import Machine

DERIVED_SKILLS = {agent.id: agent.derived_skills for agent in reversed(AGENTS.values()) if agent.derived_skills}


def read_folders(agent: Agent, machine: Machine, project: Path | None) -> list[Path]:
    """Every folder of skills that the agent reads in this scope, the one to prefer first."""
    folders = agent.user_skills(machine) if project is None else [project / each for each in agent.project_skills]
    return list(dict.fromkeys(folders))


def choose_folders(
    readers: Mapping[str, Sequence[Path]],
    wanted: frozenset[str],
    *,
    present: frozenset[Path] = frozenset(),
    lists_twice: frozenset[str] = frozenset(),
) -> tuple[Path, ...]:
    """The folders to write, beyond those `present`, so that every wanted agent that has a folder is reached.

    In order of importance: no agent of `lists_twice` reads two; the fewest unwanted agents are reached; the fewest
    folders; the fewest agents read two; the agents' preference.
    """
    ranked = {agent: list(dict.fromkeys(readers[agent])) for agent in sorted(readers)}
    # Folders are ordered by who reads them, so that their names never break a tie.
    audience: dict[Path, tuple[str, ...]] = {}
    for agent, folders in ranked.items():
        for folder in folders:
            audience[folder] = (*audience.get(folder, ()), agent)
    needy = [agent for agent, folders in ranked.items() if agent in wanted and folders and present.isdisjoint(folders)]

    def dislike(chosen: Sequence[Path]) -> tuple[int, ...]:
        ranks = [min(ranked[agent].index(f) for f in chosen if agent in audience[f]) for agent in needy]
        return (sum(ranks), *ranks)

    # Of folders with the same readers, only the best liked can win.
    by_audience: dict[tuple[str, ...], Path] = {}
    for folder in sorted(audience, key=lambda f: sum(ranked[a].index(f) for a in audience[f] if a in needy)):
        by_audience.setdefault(audience[folder], folder)
    candidates = sorted(by_audience.values(), key=lambda folder: (-len(audience[folder]), audience[folder]))
    options = {agent: [folder for folder in candidates if agent in audience[folder]] for agent in needy}
    scarcest_first = sorted(needy, key=lambda agent: len(options[agent]))
    best: list[Path] = []
    lowest: tuple[int, ...] | None = None

    def search(chosen: tuple[Path, ...], tried: frozenset[Path]) -> None:
        nonlocal lowest
        seen = Counter(agent for folder in (*present, *chosen) for agent in audience.get(folder, ()))
        doubled = {agent for agent, count in seen.items() if count > 1}
        missing = next((agent for agent in scarcest_first if agent not in seen), None)
        # No part of this falls when a folder is added, so a branch that is already worse can be dropped.
        cost = (len(doubled & lists_twice), len(seen.keys() - wanted), len(chosen) + bool(missing), len(doubled))
        if lowest is not None and cost > lowest:
            return
        if missing is None:
            total = cost + dislike(chosen)
            if lowest is None or total < lowest:
                best[:], lowest = chosen, total
            return
        for folder in options[missing]:
            if folder not in tried:
                search((*chosen, folder), tried)
                tried |= {folder}

    search((), frozenset())
    return tuple(folder for folder in audience if folder in best)


def derived_folder(agent_id: str, machine: Machine, project: Path | None) -> Path:
    folder = DERIVED_SKILLS[agent_id]
    return folder.user(machine) if project is None else project / folder.project


def derived_files(name: str, files: Iterable[str]) -> dict[str, str]:
    """Each flat name, and the skill's file that it copies: SKILL.md and the Python scripts beside it."""
    scripts = sorted(file for file in files if file.endswith(".py") and "/" not in file)
    return {f"{name}.md": "SKILL.md", **{f"{name}_{script}": script for script in scripts}}
