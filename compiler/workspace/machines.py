"""The agents that this machine has, and the systems under which a manifest may mean different things."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import get_args

from ...schema.manifest.model import Manifest
from ...targets.agents import AGENTS
from ...targets.spec.machine import Machine, OperatingSystem


def machines_for(manifest: Manifest, machine: Machine) -> list[Machine]:
    """This machine, and then its like under each other system that a `when` names."""
    named = {system for server in manifest.servers.values() if server.when for system in server.when.os or ()}
    others = (system for system in get_args(OperatingSystem) if system in named and system != machine.os)
    return [machine, *(replace(machine, os=system) for system in others)]


def installed_agents(machine: Machine, project: Path | None, *, search_path: bool) -> list[str]:
    return [
        agent.id
        for agent in AGENTS.values()
        for files in [agent.mcp.project_files if agent.mcp else agent.project_skills]
        if (project is None or files)
        and (
            any(trace.exists() for trace in agent.traces(machine))
            or (project is not None and any((project / file).exists() for file in files))
            or (search_path and any(shutil.which(command) for command in agent.commands))
        )
    ]
