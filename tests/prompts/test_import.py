"""`import --all` joins the copies of a subagent or command, and changes nothing that an agent has."""

import json
import re

from ruamel.yaml import YAML

from support import git, posix_only

CLAUDE = "---\nname: scout\ndescription: Looks.\ntools: Read\n---\nLook at $0.\n"
OPENCODE = "---\ndescription: Looks.\ntemperature: 0.1\n---\n\nLook at $0.\n"


def imported(box, *options):
    result = box.run("import", "--all", "--write", *options)
    return result, YAML(typ="safe").load(box.folder / "agentform.yaml")


def agents_files(box):
    return {path: held for path, held in box.snapshot().items() if not path.startswith(str(box.folder))}


def test_copies_become_one_source_with_their_differences_as_extra(box):
    box.write(".claude/agents/scout.md", CLAUDE)
    box.write(".config/opencode/agent/scout.md", OPENCODE)
    box.write(".claude/commands/ship.md", "Ship $ARGUMENTS after !`make`.\n")
    box.write(".gemini/commands/ship.toml", 'prompt = "Ship {{args}} after !{make}."\n')
    before = agents_files(box)

    _, manifest = imported(box)
    box.apply()

    assert manifest["subagents"] == [{"path": "./subagents", "agents": ["claude-code", "opencode"]}]
    assert "temperature: 0.1" in box.read(box.folder / "subagents/scout.md")
    assert agents_files(box) == before
    box.write(box.folder / "commands/ship.md", "Sail.\n")
    box.apply()
    assert "Sail." in box.read(".gemini/commands/ship.toml")
    box.run("destroy", "--yes")
    assert agents_files(box) == before


def test_differing_texts_wait_for_a_choice(box):
    box.write(".claude/commands/ship.md", "Ship it.\n")
    box.write(".config/opencode/commands/ship.md", "Sink it.\n")
    before = agents_files(box)

    result, manifest = imported(box)
    assert "commands" not in manifest and "Sink it." in result.text and "--prefer" in result.text

    imported(box, "--prefer", "claude-code")
    box.apply()
    assert box.read(".config/opencode/commands/ship.md") == "Ship it.\n"
    box.run("destroy", "--yes")
    assert agents_files(box) == before


@posix_only
def test_what_git_tracks_stays_and_becomes_the_source(box):
    box.write(box.folder / "claude/agents/scout.md", CLAUDE)
    box.write(box.folder / "opencode/agents/scout.md", OPENCODE)
    box.write(box.folder / "opencode/agents/own.md", OPENCODE)
    box.write(box.folder / "claude/CLAUDE.md", "Be brief.\n")
    (box.home / ".config").mkdir()
    (box.home / ".claude").symlink_to(box.folder / "claude")
    (box.home / ".config/opencode").symlink_to(box.folder / "opencode")
    for command in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(box.folder, *command)

    _, manifest = imported(box)
    box.apply()

    first, second = manifest["subagents"]
    assert (first["path"], first["extra"]["scout"]["opencode"]["temperature"]) == ("./claude/agents", 0.1)
    assert second == {"path": "./opencode/agents", "form": "opencode", "agents": ["opencode"], "include": ["own"]}
    assert manifest["instructions"] == ["./claude/CLAUDE.md"]
    git(box.folder, "diff", "--exit-code")
    assert "Nothing to import" in imported(box)[0].text


def test_copied_instructions_are_not_given_twice(box):
    box.write(".claude/CLAUDE.md", "Be brief.\nBe kind.\n")
    box.write(".codex/AGENTS.md", "Be brief.\nBe kind.\n")
    before = agents_files(box)

    assert imported(box)[1]["instructions"] == ["./instructions/claude-code.md"]
    box.apply()
    assert agents_files(box) == before

    box.write(box.folder / "instructions/claude-code.md", "Be brief.\nBe kind.\nBe bold.\n")
    assert "outside agentform's block" in box.apply().text


def test_prompts_that_codex_no_longer_reads_are_named_until_they_are_delivered(box):
    box.write(".codex/config.toml", 'model = "gpt-5"\n')
    box.write(".codex/prompts/explain.md", "Explain $ARGUMENTS.\n")

    result, manifest = imported(box)
    assert "explain in ~/.codex/prompts/explain.md: Codex no longer reads this folder" in result.text

    box.manifest(manifest | {"commands": [{"path": "~/.codex/prompts", "agents": ["codex"]}]})
    box.apply()
    assert "Explain" in box.read(".agents/skills/explain/SKILL.md")
    assert "no longer reads" not in box.run("import", "--all").text


def test_the_first_plan_counts_the_settings_that_it_adopts(box):
    box.write(".claude/settings.json", '{"model": "opus", "permissions": {"allow": ["Bash(ls)", "Bash(pwd)"]}}')
    imported(box)

    assert "  = 3 settings: model, permissions  # already as" in box.run("plan").out
    assert "Bash(pwd)" in box.run("plan", "--verbose").out


def test_rules_about_secrets_are_no_secrets(box):
    denied = ["Bash(gh auth token:*)", "Bash(kubectl get secrets:*)", "Bash(curl * --password=*)"]
    box.write(
        ".claude/settings.json", json.dumps({"permissions": {"deny": denied, "allow": ["Bash(TOKEN=hunter2 x)"]}})
    )
    box.write(".config/opencode/opencode.json", '{"permission": {"bash": {"gh secret*": "deny"}}}')

    result, manifest = imported(box)

    assert manifest["settings"] == {
        "claude-code": {"permissions": {"deny": denied}},
        "opencode": {"permission": {"bash": {"gh secret*": "deny"}}},
    }
    assert "looks like a secret" in result.text and "hunter2" not in result.text
    box.apply()


def test_copilot_is_found_by_the_files_that_dotfiles_keep(box):
    box.write(".copilot/settings.json", '{"model": "gpt-5"}')
    box.write(".copilot/agents/scout.agent.md", "---\nname: scout\ndescription: Looks.\n---\nLook.\n")

    _, manifest = imported(box)

    assert manifest["agents"] == ["copilot"] and manifest["subagents"]


def test_a_command_may_be_named_like_a_folders_own_page(box):
    box.write(".claude/commands/changelog.md", "Write the changelog.\n")
    box.write(".claude/commands/README.md", "My commands.\n")
    box.write(".claude/rules/common/agents.md", "Delegate.\n")

    imported(box)

    copies = {path.relative_to(box.folder).as_posix() for path in box.folder.rglob("*.md")}
    assert copies == {"commands/changelog.md", "rules/common/agents.md"}


@posix_only
def test_a_dead_link_inside_a_skill_is_named(box):
    skill = box.write(".claude/skills/tides/SKILL.md", "---\nname: tides\ndescription: Reads.\n---\nGo.\n").parent
    (skill / "tables.md").symlink_to("gone.md")

    assert "skill tides in ~/.claude/skills: tables.md: this link leads nowhere" in box.run("import", "--all").text


def test_skills_that_no_agent_here_reads_are_named_and_can_be_taken(box):
    box.write(".claude/settings.json", '{"model": "opus"}')
    box.write(".agents/skills/tides/SKILL.md", "---\nname: tides\ndescription: Reads.\n---\nGo.\n")

    result, _ = imported(box)
    assert "skill tides in ~/.agents/skills: no agent that was found reads this folder" in result.text

    _, manifest = imported(box, *re.search(r"--from \w+", result.text)[0].split())
    assert manifest["skills"] and "no agent" not in box.run("import", "--all").out


def test_a_plan_counts_a_long_run_of_like_warnings(box):
    for number in range(9):
        box.write(f".claude/skills/Git_{number}/SKILL.md", f"---\nname: Git_{number}\ndescription: Reads.\n---\nGo.\n")
    box.write(".claude/settings.json", "{}")
    imported(box)

    short, long = box.run("plan").err, box.run("plan", "--verbose").err
    assert (short.count("such a name"), long.count("such a name")) == (3, 9)
    assert "There are 6 more" in short
