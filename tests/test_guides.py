"""Each guide is followed from top to bottom: a YAML block joins the manifest, and a shell block is run."""

import json
import os
import re
import subprocess

import pytest

from support import AGENTFORM, ROOT, git, posix_only
from support.registry import StandInRegistry, entry, package
from support.skill_sources import commit_all, write_skill

pytestmark = posix_only

GUIDES = sorted((ROOT / "docs/guides").glob("*.md"))
SAYING_YES = """
agentform() {
    case $1 in
        apply|upgrade) command agentform "$@" --yes;;
        *) command agentform "$@";;
    esac
}
"""


def furnish(box, registry, *, has_manifest):
    """A lived-in home, dotfiles that are also on a GitHub of the test's own, and an empty project."""
    github, dotfiles = box.home.parent / "github/example", box.home / "dotfiles"
    box.write(".gitconfig", f'[url "{github.parent.as_uri()}/"]\n\tinsteadOf = https://github.com/\n')
    commit_all(write_skill(github / "skills.git/review-pr").parent)
    registry.entries.append(entry("notes", packages=[package("npm", "notes")]))
    box.write(".claude.json", '{"mcpServers": {"mine": {"command": "mine"}}}')
    write_skill(box.home / ".claude/skills/tides")
    box.write("dotfiles/codex.toml", '# Mine\nmodel = "o3"\n')
    (box.home / ".codex").mkdir()
    (box.home / ".codex/config.toml").symlink_to(dotfiles / "codex.toml")
    if has_manifest:
        manifest = f"version: 1\nagents: [claude-code, codex]\ninstructions: ./AGENTS.md\nregistry: {registry.url}\n"
        box.write("dotfiles/agentform.yaml", manifest)
        box.write("dotfiles/AGENTS.md", "Be brief.\n")
    commit_all(dotfiles)
    git(github, "clone", "--bare", dotfiles, "dotfiles")
    git(box.home, "init", "project")
    return dotfiles


@pytest.mark.parametrize("guide", GUIDES, ids=lambda path: path.stem)
def test_its_commands_work(box, guide):
    blocks = re.findall(r"^```(sh|yaml)\n(.*?)^```", guide.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    steps = [text if kind == "sh" else f"printf %b {json.dumps(text)} >> agentform.yaml\n" for kind, text in blocks]
    assert any("agentform " in step for step in steps)
    with StandInRegistry() as registry:
        folder = furnish(box, registry, has_manifest=guide.stem != "move-in")
        env = {**os.environ, "PATH": f"{AGENTFORM.parent}{os.pathsep}{os.defpath}"}
        script = ["bash", "-exc", "".join([SAYING_YES, *steps])]
        done = subprocess.run(script, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
