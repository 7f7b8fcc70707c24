"""What `init` writes: a commented manifest for the agents that are installed, and the schema for editors."""

import json
from collections.abc import Sequence

from ....schema.diagnostics import Refusal, error, suggestion
from ....targets.agents import AGENTS
from ....targets.declared import json_schema
from ....targets.servers.server import Scope
from ....targets.templates import render

SCHEMA_NAME = "agentform.schema.json"


def schema_text() -> str:
    return json.dumps(json_schema(), indent=2) + "\n"


def manifest_text(name: str, scope: Scope, agents: Sequence[str], *, gateway: bool = False) -> str:
    usable = [agent.id for agent in AGENTS.values() if scope == "user" or (agent.mcp and agent.mcp.project_files)]
    for agent in agents:
        if agent not in usable:
            raise Refusal(
                error("unknown-agent", f"there is no agent `{agent}` in {scope} scope", suggestion(agent, usable))
            )
    others = [agent for agent in usable if agent not in agents]
    return render(
        "manifest.yaml.j2", name=name, scope=scope, agents=agents, others=others, schema=SCHEMA_NAME, gateway=gateway
    )
