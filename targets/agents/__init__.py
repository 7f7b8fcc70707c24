"""The agents that agentform can configure, by id. Each file here declares one, under the file's name in capitals."""

import os
from importlib import import_module

from ..spec.agent import Agent, with_mcp

_NAMES = [file[:-3] for file in os.listdir(__path__[0]) if file.endswith(".py") and file[0].isalpha()]
_DECLARED: list[Agent] = [getattr(import_module(f".{name}", __name__), name.upper()) for name in _NAMES]

AGENTS = {agent.id: agent for agent in sorted(_DECLARED, key=lambda agent: (agent.rank, agent.id))}
REFERENCE_AGENT = next(agent for agent in with_mcp(_DECLARED) if agent.is_reference)
