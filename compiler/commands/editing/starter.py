"""What `init` writes: a commented manifest for the agents that are installed, and the schema for editors."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path

from ....schema.diagnostics import Refusal, error, suggestion
from ....schema.manifest.json_schema import manifest_json_schema
from ....targets.agents import AGENTS
from ....targets.servers.server import Scope
from ....targets.spec.machine import Machine
from ....targets.templates import render

SCHEMA_NAME = "agentform.schema.json"


def schema_text() -> str:
    return json.dumps(manifest_json_schema(list(AGENTS)), indent=2) + "\n"


def installed_agents(machine: Machine, project: Path | None, *, search_path: bool) -> list[str]:
    return [
        agent.id
        for agent in AGENTS.values()
        if (project is None or agent.project_files)
        and (
            any(trace.exists() for trace in agent.traces(machine))
            or (project is not None and any((project / file).exists() for file in agent.project_files))
            or (search_path and any(shutil.which(command) for command in agent.commands))
        )
    ]


def manifest_text(name: str, scope: Scope, agents: Sequence[str]) -> str:
    usable = [agent.id for agent in AGENTS.values() if scope == "user" or agent.project_files]
    for agent in agents:
        if agent not in usable:
            raise Refusal(
                error("unknown-agent", f"there is no agent `{agent}` in {scope} scope", suggestion(agent, usable))
            )
    others = [agent for agent in usable if agent not in agents]
    return render("manifest.yaml.j2", name=name, scope=scope, agents=agents, others=others, schema=SCHEMA_NAME)
