"""Servers written as in a manifest, rendered for one agent."""

import pytest

from agentform.schema.references import join_text, parse_references
from agentform.schema.values import nest
from agentform.targets.agents import AGENTS
from agentform.targets.servers.entries import Inexpressible, render_entry
from agentform.targets.servers.server import ResolvedServer


def _texts(value):
    if isinstance(value, str):
        return join_text(parse_references(value))
    if isinstance(value, dict):
        return {key: _texts(item) for key, item in value.items()}
    return [_texts(item) for item in value] if isinstance(value, list) else value


def fields(agent, *, name="x", transport=None, scope="user", os="linux", **settings):
    """A server with no `url` gets the command `run`."""
    settings = _texts(settings if "url" in settings else {"command": "run", **settings})
    settings["args"] = tuple(settings.get("args", ()))
    server = ResolvedServer(name, transport or ("http" if "url" in settings else "stdio"), **settings)
    return render_entry(AGENTS[agent], server, scope, os)


def entry(agent, **settings):
    rendered = fields(agent, **settings)
    return None if rendered is None else nest(rendered)


def problems(agent, **settings):
    with pytest.raises(Inexpressible) as refusal:
        fields(agent, **settings)
    return refusal.value.problems


def refused(agent, **settings):
    return [problem.field for problem in problems(agent, **settings)]
