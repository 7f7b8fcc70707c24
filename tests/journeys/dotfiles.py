"""One small set of dotfiles, and the ways in which people lay it out and link it into a home."""

import json
import os
import shutil

from support.programs import from_conda_forge, run

STOW, CHEZMOI = "stow=2.4.1", "chezmoi=2.70.0"


def skill(name):
    return f"---\nname: {name}\ndescription: Helps with {name}.\n---\nGo.\n"


def demo(*args):
    return {"command": "agentform", "args": ["demo-server", *args]}


CONFIGS = {
    ".codex/config.toml": """# Mine
check_for_update_on_startup = false

[analytics]
enabled = false

[mcp_servers.notes]
command = "agentform"
args = ["demo-server"]

[mcp_servers.clock]
command = "agentform"
args = ["demo-server"]
""",
    # `notes` has drifted apart from Codex's.
    ".gemini/settings.json": json.dumps({"ui": {"theme": "Dark"}, "mcpServers": {"notes": demo("--old")}}, indent=2),
    ".config/opencode/opencode.json": json.dumps(
        {"mcp": {"clock": {"type": "local", "command": ["agentform", "demo-server"]}}}, indent="\t"
    ),
}
FILES = CONFIGS | {
    ".claude/settings.json": '{"model": "opus"}\n',
    ".claude/skills/review/SKILL.md": skill("review"),
    ".claude/skills/review/checklist.md": "Read it twice.\n",
    ".agents/skills/tides/SKILL.md": skill("tides"),
}


def link(path, target):
    if not path.is_symlink():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(target)


class Mirror:
    """The repository looks like the home, and its top folders are linked."""

    own_files = ()

    def name_of(self, path):
        """Where the repository keeps this path of the home."""
        return path

    def install(self, machine):
        for top in {path.split("/")[0] for path in FILES}:
            link(machine.home / top, machine.folder / self.name_of(top))

    def capture(self, machine):
        """Bring changes in the home back to the repository."""


class Packages(Mirror):
    """A folder for each program, linked as stow folds it."""

    def name_of(self, path):
        return f"{path.split('/')[0].lstrip('.')}/{path}"

    def install(self, machine):
        for top in {path.split("/")[0] for path in FILES}:
            link(machine.home / top, os.path.relpath(machine.folder / self.name_of(top), machine.home))


class Stow(Packages):
    def __init__(self, *options):
        self.options = options

    def install(self, machine):
        packages = {self.name_of(path).split("/")[0] for path in FILES}
        run(from_conda_forge(STOW), "-d", machine.folder, "-t", machine.home, *self.options, *packages)


class SingleLinks(Mirror):
    """Names of the owner's choosing, with a link for each file and each folder of skills."""

    NAMES = (
        (".codex/config.toml", "ai/openai.toml"),
        (".gemini/settings.json", "ai/google.json"),
        (".config/opencode/opencode.json", "ai/oc.json"),
        (".claude/settings.json", "ai/anthropic.json"),
        (".claude/skills", "ai/habits"),
        (".agents/skills", "ai/common"),
    )

    def name_of(self, path):
        return next(name + path.removeprefix(start) for start, name in self.NAMES if path.startswith(start))

    def install(self, machine):
        for path, name in self.NAMES:
            link(machine.home / path, machine.folder / name)


class ChezmoiNames(Mirror):
    """chezmoi's source names, and copies in place of links."""

    own_files = ((".chezmoiignore", "agentform.*\nskills\n"),)

    def name_of(self, path):
        return f"dot_{path[1:]}".replace("config.toml", "private_config.toml")

    def install(self, machine):
        for file in (path for path in machine.folder.glob("dot_*/**/*") if path.is_file()):
            name = file.relative_to(machine.folder).as_posix()
            machine.write(name.replace("dot_", ".").replace("private_", ""), file.read_bytes())

    def capture(self, machine):
        for path in FILES:
            shutil.copyfile(machine.home / path, machine.folder / self.name_of(path))


class Chezmoi(ChezmoiNames):
    def install(self, machine):
        self._run(machine, "apply")

    def capture(self, machine):
        self._run(machine, "re-add")

    def _run(self, machine, command):
        options = ("--source", machine.folder, "--no-tty", "--force")
        run(from_conda_forge(CHEZMOI), *options, command, env=os.environ | machine.env)
