"""Each history sets up a home and runs commands on a tape."""

import functools
import shutil

from support import FIXTURES, ROOT, git
from support.configs import CLAUDE, CODEX, replace, rewriting

FILES = {"command": "files-mcp", "args": ["one"], "env": {"TOKEN": "${FILES_TOKEN}"}}
DOCS = {"url": "https://docs.example.com/mcp", "headers": {"Authorization": "Bearer ${DOCS_TOKEN}"}}
RULES = [
    {"match": "files/delete", "access": "deny"},
    {"match": "files/write", "access": "ask"},
    {"match": "files/read", "auto_approve": True},
]


def skill(box, folder, body="Do it."):
    name = str(folder).rpartition("/")[2]
    box.write(f"{folder}/SKILL.md", f"---\nname: {name}\ndescription: Helps.\n---\n{body}\n")


def example(name, tape):
    generated = shutil.ignore_patterns(".mcp.json", ".cursor", ".claude", "AGENTS.md", "agentform.lock", "README.md")
    shutil.copytree(ROOT / "examples" / name, tape.box.folder, dirs_exist_ok=True, ignore=generated)
    tape.run("plan")
    tape.apply()
    tape.run("check")
    tape.run("destroy")


def drift_conflicts_and_adoption(tape):
    box = tape.box
    box.write(CLAUDE, '{"mcpServers": {"same": {"command": "same"}, "other": {"command": "mine"}}}\n')
    box.write(CODEX, '# Mine\nmodel = "o3"\n')
    servers = {"files": FILES, "same": {"command": "same"}, "other": {"command": "ours"}}
    box.manifest({"agents": ["claude-code", "codex"], "servers": servers})
    tape.run("plan --diff")
    tape.run("apply")
    tape.apply("--force")
    with rewriting(box, CLAUDE) as value:
        value["mcpServers"]["files"] |= {"args": ["edited"], "note": "mine"}
        del value["mcpServers"]["same"]
    tape.run("check")
    tape.run("plan --overwrite files")
    box.manifest({"agents": ["claude-code", "codex"], "servers": {"files": FILES | {"args": ["two"]}}})
    tape.run("plan")
    tape.apply("--force")
    tape.run("rollback --diff")
    tape.stored()
    tape.run("destroy")
    tape.show(CLAUDE, CODEX)


def native_rules(tape):
    box, settings = tape.box, ".claude/settings.json"
    box.write(settings, '{\n  "permissions": {\n    "deny": ["Bash(rm *)", "mcp__files__delete"]\n  }\n}\n')
    manifest = {"agents": ["claude-code", "codex", "gemini", "opencode"], "servers": {"files": {"command": "files"}}}
    box.manifest(manifest | {"policies": RULES})
    tape.run("plan --diff")
    tape.apply()
    with rewriting(box, settings) as value:
        value["permissions"]["ask"] = ["WebFetch"]
    tape.run("check")
    box.manifest(manifest | {"policies": RULES[:1]})
    tape.run("apply")
    tape.run("rollback")
    tape.run("destroy")
    tape.show(settings)


def wrappers_and_then_the_gateway(tape):
    box = tape.box
    servers = {"files": FILES | {"cwd": "/", "env_from": {"KEY": "pass key"}}, "docs": DOCS}
    manifest = {"agents": ["claude-code", "claude-desktop", "goose"], "servers": servers}
    box.manifest(manifest | {"policies": [{"match": "files/*", "limit": True}]})
    tape.run("plan")
    tape.apply()
    box.manifest(manifest | {"gateway": {}, "policies": RULES})
    tape.run("apply")
    tape.run("check")
    tape.run("rollback")
    tape.stored()


def skills(tape):
    box, source = tape.box, tape.box.folder / "skills"
    skill(box, source / "one")
    skill(box, source / "two")
    skill(box, ".claude/skills/one", "By hand.")
    manifest = {"agents": ["claude-code", "codex"], "skills": {"sources": ["./skills"], "derived": ["roo"]}}
    box.manifest(manifest)
    tape.run("plan")
    tape.apply()
    (box.home / ".claude/skills/two").unlink()
    box.write(".roo/commands/one.md", "Edited.\n")
    tape.run("check")
    box.manifest(manifest | {"skills": {"sources": ["./skills"], "mode": "copy", "exclude": ["two"]}})
    tape.run("apply --force")
    tape.stored()
    tape.run("rollback")
    tape.run("destroy")
    tape.stored()


def instructions_and_a_plugin(tape):
    box = tape.box
    shutil.copytree(FIXTURES / "plugins/review", box.folder / "review")
    box.write(box.folder / "rules.md", "Be brief.\n")
    box.write(".codex/AGENTS.md", "# Mine\n")
    box.manifest({"agents": ["codex", "gemini"], "instructions": "./rules.md", "plugins": ["./review"]})
    tape.run("plan")  # Where a diff breaks its lines would depend on the length of the plugin's path.
    tape.apply()
    replace(box, ".codex/AGENTS.md", "brief", "long")
    box.write(box.folder / "rules.md", "Be kind.\n")
    tape.run("check --diff")
    tape.run("apply --force")
    tape.run("rollback")
    tape.run("destroy")
    tape.show(".codex/AGENTS.md")


def a_project_in_git(tape):
    box = tape.box
    git(box.folder, "init", "-q")
    skill(box, box.folder / "skills/one")
    box.write(box.folder / "rules.md", "Be brief.\n")
    manifest = {"scope": "project", "agents": ["claude-code", "codex"], "instructions": "./rules.md"}
    manifest |= {"servers": {"files": FILES}, "policies": RULES[:1], "skills": {"sources": ["./skills"]}}
    box.manifest(manifest)
    tape.run("check --repo")
    tape.apply()
    git(box.folder, "add", "-A")
    git(box.folder, "commit", "-qm", "Start")
    tape.run("check --repo")
    replace(box, box.folder / ".mcp.json", '"one"', '"edited"')
    skill(box, box.folder / "skills/one", "Changed.")
    tape.run("check --repo")
    box.manifest(manifest | {"gateway": {}})
    tape.run("apply --force")
    tape.stored()
    tape.run("rollback")
    tape.run("destroy")


def tracked_dotfiles(tape):
    """As stow leaves a home: the agents' files are links into the repository."""
    box = tape.box
    git(box.folder, "init", "-q")
    box.write(box.folder / "codex/config.toml", 'model = "o3"\n\n[mcp_servers.mine]\ncommand = "mine"\n')
    box.write(box.folder / "codex/AGENTS.md", "Be brief.\n")
    skill(box, box.folder / "claude/skills/one")
    for agent in ("claude", "codex"):
        (box.home / f".{agent}").symlink_to(box.folder / agent)
    git(box.folder, "add", "-A")
    git(box.folder, "commit", "-qm", "Start")
    tape.run("import --all --write")
    tape.show("../dotfiles/agentform.yaml")
    tape.run("plan")
    tape.apply()
    box.manifest(box.read(box.folder / "agentform.yaml") + "gateway: {}\n")
    tape.run("apply")
    tape.stored()
    tape.show(CODEX)
    tape.run("check --repo")
    tape.run("destroy")


def importing(tape):
    box = tape.box
    box.write(CLAUDE, '{"mcpServers": {"files": {"command": "files", "env": {"API_TOKEN": "made-up-1234567890"}}}}')
    box.write(".claude/settings.json", '{"permissions": {"deny": ["mcp__files__delete"]}}')
    box.write(".claude/CLAUDE.md", "Be brief.\n")
    box.write(CODEX, '[mcp_servers.files]\ncommand = "other"\n\n[mcp_servers.docs]\nurl = "https://example.com/mcp"\n')
    skill(box, ".claude/skills/one")
    tape.run("import")
    tape.run("import --all --prefer codex --write")
    tape.show("../dotfiles/agentform.yaml")
    tape.run("plan")


HISTORIES = {
    f"example_{name.replace('-', '_')}": functools.partial(example, name)
    for name in ("dotfiles", "guarded-gateway", "shared-gateway", "team-project")
} | {
    history.__name__: history
    for history in (
        drift_conflicts_and_adoption,
        native_rules,
        wrappers_and_then_the_gateway,
        skills,
        instructions_and_a_plugin,
        a_project_in_git,
        tracked_dotfiles,
        importing,
    )
}
