"""One sample of each kind of resource. A new kind adds one here, and a new agent joins by its declaration alone."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from agentform.compiler.kinds.settings.files import candidates
from agentform.targets.spec.agent import Agent
from agentform.targets.spec.machine import Machine


@dataclass(frozen=True)
class Sample:
    mark: str
    """A word that shows in what the agent reads, and nowhere else."""
    manifest: dict | Callable[[Agent], dict]
    places: Callable[[Agent, Machine], tuple[list, list]]
    """Where the agent looks for it: in the user's scope, and within a project. None in a scope: it has no such kind."""
    sources: dict = field(default_factory=dict)
    can_be_edited: bool = True
    """False where another word makes another resource, and so only taking it away is drift."""
    can_be_imported: bool = True


def server_files(agent, machine):
    return (agent.mcp.user_files(machine), agent.mcp.project_files) if agent.mcp else ([], [])


def rule_files(agent, machine):
    rules = agent.mcp and agent.mcp.permissions
    if not (rules and rules.writable and "deny" in rules.places):
        return [], []
    user, project = server_files(agent, machine)
    return [rules.user_file(machine)] if rules.user_file else user, [
        rules.project_file
    ] if rules.project_file else project


def prompt_folders(kind, instead=lambda agent, machine: ([], [])):
    def places(agent, machine):
        form, (user, project) = agent.prompts.get(kind), instead(agent, machine)
        return [form.user(machine)] if form and form.user else user, [form.project] if form else project

    return places


def hook_files(agent, machine):
    def files(project):
        if agent.hooks.file is None:
            return candidates(agent, machine, project)
        return [agent.hooks.file.path(machine, project, "agentform")]

    return (files(None), files(Path())) if agent.hooks else ([], [])


def skill(name, body):
    return f"---\nname: {name}\ndescription: Helps.\n---\n{body}\n"


PLUGIN_SCHEMAS = "https://agent-plugins.org/schemas/1.0.0"
SAMPLES = {
    "servers": Sample("servermark", {"servers": {"notes": {"command": "notes", "args": ["servermark"]}}}, server_files),
    "tool rules": Sample(
        "denymark", {"policies": [{"match": "notes/denymark", "access": "deny"}]}, rule_files, can_be_edited=False
    ),
    "skills": Sample(
        "skillmark",
        {"skills": {"sources": ["./sources/skills"]}},
        lambda agent, machine: (agent.user_skills(machine), agent.project_skills),
        {"skills/one/SKILL.md": skill("one", "skillmark")},
        can_be_edited=False,
    ),
    "instructions": Sample(
        "textmark",
        {"instructions": "./sources/text.md"},
        lambda agent, machine: (agent.instructions.user(machine), agent.instructions.project),
        {"text.md": "Say textmark.\n"},
        can_be_imported=False,  # Import takes only a file that git tracks, and never our block.
    ),
    "subagents": Sample(
        "helpermark",
        {"subagents": "./sources/subagents"},
        prompt_folders("subagents"),
        {"subagents/helper.md": "---\nname: helper\ndescription: Helps.\ntools: Read, Bash\n---\nSay helpermark.\n"},
    ),
    "commands": Sample(
        "commandmark",
        {"commands": "./sources/commands"},
        prompt_folders("commands", lambda agent, machine: (agent.user_skills(machine), agent.project_skills)),
        {"commands/ship.md": "Say commandmark to $ARGUMENTS.\n"},
    ),
    "rules": Sample(
        "rulemark",
        {"rules": "./sources/rules"},
        prompt_folders("rules"),
        {"rules/tests.md": "---\npaths: [tests/**]\n---\nSay rulemark.\n"},
    ),
    "settings": Sample(
        "settingmark",
        lambda agent: {"settings": {agent.id: {agent.settings.imported[0].replace("*", "tone"): "settingmark"}}},
        lambda agent, machine: [candidates(agent, machine, each) if agent.settings else [] for each in (None, Path())],
    ),
    "hooks": Sample(
        "before_tool",
        {"hooks": {"log": {"event": "before_tool", "run": "true"}}},
        hook_files,
        can_be_edited=False,
        can_be_imported=False,
    ),
    "plugins": Sample(
        "pluginmark",
        {"plugins": ["./sources/pack"]},
        server_files,
        {
            "pack/plugin.json": json.dumps({"$schema": f"{PLUGIN_SCHEMAS}/plugin.schema.json", "name": "pack"}),
            "pack/mcp.json": json.dumps(
                {
                    "$schema": f"{PLUGIN_SCHEMAS}/mcp.schema.json",
                    "mcpServers": {"pluginmark": {"type": "streamable-http", "url": "https://example.com/mcp"}},
                }
            ),
        },
        can_be_edited=False,
        can_be_imported=False,
    ),
}
