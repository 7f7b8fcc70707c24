"""The config tools to compare, each set up in a lived-in scratch home with the same servers and skills."""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from installs import MCPTOON_SETTINGS, node_command, python_program
from measure import AGENTFORM, FLOOR_COMMAND, MEGABYTE, Cost, Home

AGENTS = ("claude-code", "codex", "gemini", "opencode", "cursor", "vscode")

PROMPT_KINDS = ("subagents", "commands", "rules")

_CONFIGS = {
    ".codex/config.toml": '# My settings\nmodel_reasoning_effort = "high"\n',
    ".gemini/settings.json": '{"ui": {"theme": "Default"}}\n',
    ".config/opencode/opencode.json": '{"autoupdate": false}\n',
    ".cursor/mcp.json": '{"mcpServers": {}}\n',
    ".config/Code/User/mcp.json": '{"servers": {}}\n',
}
_TOKEN = "${API_TOKEN}"


@dataclass(frozen=True)
class Tool:
    name: str
    home: Home
    commands: Sequence[Sequence[str]]
    """What is timed."""
    configs: Sequence[str]
    skill_folders: Sequence[str]
    work: str
    """What it does when nothing has changed."""
    settings: Mapping[str, str] = field(default_factory=dict[str, str])

    def run(self) -> Cost:
        costs = [self.home.cost(command, self.settings) for command in self.commands]
        return Cost(sum(each.cpu_seconds for each in costs), max(each.peak_megabytes for each in costs))

    def written(self, servers: int, skills: int) -> list[str]:
        """Its configs' texts. Missing work ends the benchmark: a tool may exit with 0 and have done nothing."""
        files = [self.home.path / name for name in self.configs]
        texts = [file.read_text(encoding="utf-8") if file.exists() else "" for file in files]
        for name, text in zip(self.configs, texts, strict=True):
            if (found := len(set(re.findall(r"server-\d+", text)))) != servers:
                sys.exit(f"{self.name} put {found} of {servers} servers in {name}.")
        for name in self.skill_folders:
            placed = [self.home.path / name / f"skill-{number}" for number in range(skills)]
            found = sum((each / "SKILL.md").is_file() and (each / "scripts/run.py").is_file() for each in placed)
            if found != skills:
                sys.exit(f"{self.name} put {found} of {skills} skills in {name}.")
        return texts


def agentform(home: Home, servers: int, skills: int) -> Tool:
    furnish(home, "skills", skills)
    sources = "skills: {sources: [./skills], version_gate: true}\n" if skills else ""
    home.write("agentform.yaml", manifest(servers) + sources)
    home.run("apply", "--yes")
    return Tool(
        "agentform",
        home,
        [[AGENTFORM, "plan", "--detailed-exitcode"]],
        [".claude.json", *_CONFIGS],
        [".claude/skills", ".agents/skills"],
        "compares each field with the manifest and the last apply, and checks the skills' content and links",
    )


def rulesync(home: Home, servers: int, skills: int) -> Tool:
    """It has no target for Gemini CLI, and no global MCP file for VS Code, so the nearest two stand in."""
    furnish(home, ".rulesync/skills", skills)
    targets = ["claudecode", "codexcli", "antigravity-cli", "opencode", "cursor", "copilotcli"]
    home.write("rulesync.jsonc", json.dumps({"targets": targets, "features": ["mcp", "skills"], "global": True}))
    home.write(".rulesync/mcp.json", json.dumps({"mcpServers": _servers(servers)}))
    configs = [".claude.json", ".codex/config.toml", ".config/opencode/opencode.json", ".cursor/mcp.json"]
    folders = (".claude", ".agents", ".gemini/antigravity-cli", ".config/opencode", ".cursor", ".copilot")
    return Tool(
        "rulesync",
        home,
        [[*node_command("rulesync"), "generate"]],
        [*configs, ".gemini/config/mcp_config.json", ".copilot/mcp-config.json"],
        [f"{each}/skills" for each in folders],
        "generates each config and a copy of each skill for each agent, and compares them with the files",
    )


def rulesync_of_four(home: Home, servers: int, skills: int) -> Tool:
    """With only the targets that are among our agents."""
    tool, config = rulesync(home, servers, skills), home.path / "rulesync.jsonc"
    targets = ["claudecode", "codexcli", "opencode", "cursor"]
    config.write_text(json.dumps(json.loads(config.read_text()) | {"targets": targets}))
    folders = [folder for folder in tool.skill_folders if not folder.startswith((".gemini", ".copilot"))]
    return replace(tool, name="rulesync/4", configs=tool.configs[:4], skill_folders=folders)


def floor(home: Home, servers: int, skills: int) -> Tool:
    tool = agentform(home, servers, skills)
    work = "only parses the manifest and the configs, and reads the skills, with agentform's libraries"
    return replace(tool, name="floor", commands=[[*FLOOR_COMMAND, "plan", *tool.configs]], work=work)


def with_prompts(tool: Tool, number: int) -> Tool:
    """The same tool, with this many subagents, commands and rules each."""
    is_ours, home = tool.name == "agentform", tool.home
    limits = ("tools: Read, Grep", "claudecode: {tools: [Read, Grep]}")
    scopes = ('paths: ["src/**"]', 'globs: ["src/**"]')
    for n in range(number):
        headers = {
            "subagents": f"name: item-{n}\n{limits[not is_ours]}\n",
            "commands": "",
            "rules": f"{scopes[not is_ours]}\n",
        }
        for kind, keys in headers.items():
            text = f"---\n{keys}description: Does task {n} well.\n---\n" + "Follow these steps.\n" * 40
            home.write(f"{'' if is_ours else '.rulesync/'}{kind}/item-{n}.md", text)
    if is_ours:
        sources = "".join(f"{kind}: ./{kind}\n" for kind in PROMPT_KINDS)
        home.write("agentform.yaml", (home.path / "agentform.yaml").read_text() + sources)
        home.run("apply", "--yes")
    else:
        config = json.loads((home.path / "rulesync.jsonc").read_text())
        home.write("rulesync.jsonc", json.dumps(config | {"features": [*config["features"], *PROMPT_KINDS]}))
        home.write(".rulesync/rules/root.md", "---\nroot: true\n---\nBe brief.\n")
    tool.run()
    for folder in ("agents", "commands", "rules"):
        if (found := len(list((home.path / ".claude" / folder).glob("item-*.md")))) != number:
            sys.exit(f"{tool.name} put {found} of {number} files in .claude/{folder}.")
    return tool


def mcptoon(home: Home, servers: int, skills: int) -> Tool:
    furnish(home, "skills", skills)
    entries = {
        name: {"transport": "http", **entry} if "url" in entry else {**entry, "transport": "stdio", "command": ["npx"]}
        for name, entry in _servers(servers).items()
    }
    home.write("mcptoon.json", json.dumps({"servers": entries}))
    program = python_program("mcptoon")
    folders = (".claude", ".agents", ".codex", ".cursor", ".catpaw", ".codeium/windsurf")
    return Tool(
        "mcptoon",
        home,
        # Skills go first: they make the folder that `sync` takes as a sign of Windsurf.
        [[program, "skills", "sync", str(home.path / "skills")], [program, "sync"]],
        [".claude.json", ".cursor/mcp.json", ".config/Code/User/settings.json", ".codeium/windsurf/mcp_config.json"],
        [f"{each}/skills" for each in folders],
        "merges the servers into JSON configs only, and checks links; two processes, and no report of drift",
        {"MCPTOON_CONFIG_FILE": str(home.path / "mcptoon.json"), **MCPTOON_SETTINGS},
    )


def manifest(servers: int) -> str:
    lines = ["version: 1", "name: benchmark", f"agents: [{', '.join(AGENTS)}]", "servers:"]
    for name, entry in _servers(servers).items():
        lines += [f"  {name}:", *(f"    {key}: {json.dumps(value)}" for key, value in entry.items())]
    return "\n".join(lines) + "\n"


def _claude_json(megabytes: int = 1) -> str:
    """Made of what fills the real one: a history for each project."""
    history: list[object] = [
        {"display": f"Mend the failing test in module {n}", "pastedContents": {}} for n in range(20)
    ]
    project: dict[str, object] = {
        "allowedTools": [],
        "history": history,
        "hasTrustDialogAccepted": True,
        "lastCost": 0.42,
    }
    count = megabytes * MEGABYTE // len(json.dumps({"projects": {"": project}}, indent=2)) + 1
    projects = {f"/home/user/code/project-{number}": project for number in range(count)}
    return json.dumps({"numStartups": 412, "projects": projects}, indent=2)


def _servers(number: int) -> dict[str, dict[str, object]]:
    def server(index: int) -> dict[str, object]:
        if index % 4 == 0:
            return {"url": f"https://mcp.example.com/{index}", "headers": {"Authorization": f"Bearer {_TOKEN}"}}
        arguments = ["-y", f"@example/package-{index}", "--root", f"/srv/data/{index}"]
        return {"command": "npx", "args": arguments, "env": {"LOG_LEVEL": "info", "API_TOKEN": _TOKEN}}

    return {f"server-{index}": server(index) for index in range(number)}


def furnish(home: Home, skill_folder: str, skills: int, megabytes: int = 1) -> None:
    for name, text in {".claude.json": _claude_json(megabytes), **_CONFIGS}.items():
        home.write(name, text)
    for number in range(skills):
        folder = f"{skill_folder}/skill-{number}"
        head = f"name: skill-{number}\ndescription: Does task {number} well.\nmetadata:\n  version: 1.0.0"
        home.write(f"{folder}/SKILL.md", f"---\n{head}\n---\n" + "Follow these steps.\n" * 100)
        home.write(f"{folder}/scripts/run.py", "print('done')\n" * 40)
