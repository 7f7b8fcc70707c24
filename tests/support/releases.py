"""A home as a release left it, kept in `fixtures/released/VERSION` so that it can be set up anywhere.

A leading dot is stored as `dot_`, the home's path as `@HOME@`, and a link as NAME.link. Launchers are left out, since
they name one installation. To record the installed version: `cd tests && ../.venv/bin/python -m support.releases`.
"""

import os
import re
import shutil
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from support import AGENTFORM, FIXTURES, Sandbox

RELEASED = FIXTURES / "released"
HOME = "@HOME@"

ORIGINALS = {
    ".claude.json": '{\n  "theme": "dark",\n  "mcpServers": {\n    "mine": {"command": "mine"}\n  }\n}\n',
    ".codex/config.toml": '# Mine\nmodel = "o3"\n',
    ".config/goose/config.yaml": "# Mine\nGOOSE_MODE: auto\n",
    "project/.mcp.json": '{"mcpServers": {"db": {"command": "older"}}}\n',
}
_SOURCES = {
    "dotfiles/rules.md": "Answer briefly.\n",
    "dotfiles/skills/review/SKILL.md": "---\nname: review\ndescription: Reviews.\nmetadata: {version: 1.0.0}\n---\n",
    "dotfiles/subagents/scout.md": "---\nname: scout\ndescription: Looks.\n---\nLook around.\n",
    "dotfiles/commands/ship.md": "Ship $ARGUMENTS.\n",
    "dotfiles/scoped/python.md": "---\npaths: ['**/*.py']\n---\nAnnotate types.\n",
    "project/agentform.yaml": "version: 1\nscope: project\nagents: [claude-code]\nservers:\n  db: {command: db-mcp}\n",
}
_MANIFEST = """\
version: 1
name: dotfiles
agents: [claude-code, codex, goose]
vars: {site: example.com}
profiles:
  work: {vars: {site: work.example.com}}
servers:
  docs:
    url: https://docs.${var.site}/mcp
    headers: {Authorization: "Bearer ${DOCS_TOKEN}"}
    agents: [claude-code, codex]
  demo: {command: agentform, args: [demo-server], description: Small tools, timeout: 30s}
skills: {sources: [./skills], version_gate: true}
instructions: ./rules.md
subagents: ./subagents
commands: ./commands
rules: ./scoped
settings: {claude-code: {model: opus}}
hooks:
  greet: {event: session_start, run: "true", agents: [claude-code]}
gateway: {}
policies:
  - {match: demo/erase_notes, access: deny}
  - {shell: "git push --force*", access: deny, accept_gap: [goose]}
guards: {credentials: redact, injection: block}
breakers: {}
"""


def set_up(release, box):
    for stored in filter(Path.is_file, release.rglob("*")):
        path = box.home / re.sub(r"(^|/)dot_", r"\1.", stored.relative_to(release).as_posix())
        content = stored.read_bytes().replace(HOME.encode(), os.fsencode(box.home))
        if path.suffix == ".link":
            path.parent.mkdir(parents=True, exist_ok=True)
            path.with_suffix("").symlink_to(os.fsdecode(content))
        else:
            box.write(path, content)
    box.folder = box.home / "dotfiles"


def _store(home, release):
    for path in home.rglob("*"):
        name = path.relative_to(home).as_posix()
        if name.startswith(".cache/"):
            continue
        if path.is_symlink():
            name, content = f"{name}.link", os.fsencode(os.readlink(path))
        elif path.is_dir() or path.name == "apply.lock" or os.access(path, os.X_OK):
            continue
        else:
            content = path.read_bytes()
        stored = release / re.sub(r"(^|/)\.", r"\1dot_", name)
        stored.parent.mkdir(parents=True, exist_ok=True)
        stored.write_bytes(content.replace(os.fsencode(home), HOME.encode()))


def record(home, release):
    """A project that overwrote an entry, and a user's manifest with a history and a plan for another profile."""
    box = Sandbox(home, home / "dotfiles")
    for name, text in {**ORIGINALS, **_SOURCES}.items():
        box.write(name, text)
    box.manifest(_MANIFEST)
    # Apply records PATH, so it gets one that says nothing about this machine.
    (scripts := home / ".cache" / "bin").mkdir(parents=True)
    (scripts / "agentform").symlink_to(AGENTFORM)
    os.environ.clear()
    os.environ.update(HOME=str(home), PATH=f"{scripts}:/usr/bin:/bin", DOCS_TOKEN="unused")
    box.apply("--force", cwd=home / "project")
    box.apply()
    box.run("lock", "demo")
    box.apply()
    box.run("plan", "--profile", "work", "--out", "work.plan")
    _store(home, release)


if __name__ == "__main__":
    if (folder := RELEASED / version("agentform")).exists():
        sys.exit(f"{folder} is recorded already, and must stay as it is.")
    scratch = Path(tempfile.mkdtemp()).resolve()
    try:
        record(scratch, folder)
    finally:
        shutil.rmtree(scratch)
