"""Skills on disk, and gathering them without starting the command."""

from agentform.compiler.kinds.skills.gather import gather_skills
from agentform.compiler.sources.locate import Locator, never
from agentform.compiler.workspace.host import this_machine
from agentform.schema.loading.loader import load_manifest
from agentform.schema.stored.lock import LockSection

from . import git


def write_skill(folder, version="1.0", body="Do it.", name=None):
    folder.mkdir(parents=True, exist_ok=True)
    versioned = f'version: "{version}"\n' if version else ""
    text = f"---\nname: {name or folder.name}\ndescription: Helps.\n{versioned}---\n{body}\n"
    (folder / "SKILL.md").write_bytes(text.encode())
    return folder


def commit_all(folder):
    if not (folder / ".git").exists():
        git(folder, "init", "-b", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "change")
    return git(folder, "rev-parse", "HEAD").strip()


def gather(box, skills, lock=None, *, top=None, refresh=never, **options):
    source = load_manifest(box.manifest({"agents": ["claude-code", "codex"], "skills": skills, **(top or {})}))
    assert [found for found in source.diagnostics if found.severity == "error"] == []
    lock = lock or LockSection()
    locator = Locator(source, this_machine(box.home), None, lock.pins, refresh=refresh)
    return gather_skills(source, locator, lock, **options)


def names(found):
    return [skill.name for skill in found.skills]


def codes(found):
    return [diagnostic.code for diagnostic in found.diagnostics]
