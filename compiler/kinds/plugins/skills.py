"""`skills/*/SKILL.md`. A plugin's skills must conform to Agent Skills, which a user's own need not."""

import os
import re
from pathlib import Path
from typing import Any, cast

from ....schema.diagnostics import Diagnostic, Location, Refusal
from ....schema.files import refuse_conflict_markers
from ....schema.loading.yaml_errors import YamlError
from ....schema.loading.yaml_nodes import compose, entries, to_value
from ....schema.values import Value, is_map
from ...workspace.trees import read_tree
from .files import Invalid, losing, require_inside

_FRONTMATTER = re.compile(r"(---[ \t]*\n.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_MAX_LENGTHS = {"name": 64, "description": 1024, "compatibility": 500}


def find_skills(root: Path, plugin: str, warnings: list[Diagnostic]) -> list[Path]:
    """The conforming skills' folders. Each other one gets a warning. Raises `Invalid`."""
    if not os.path.lexists(base := root / "skills"):
        return []
    require_inside(base, root, folder=True)
    try:
        folders = sorted(base.iterdir())
    except OSError as problem:
        raise _unreadable(base, problem) from None
    skills: list[Path] = []
    for folder in folders:
        if os.path.lexists(folder / "SKILL.md"):
            with losing(f"skill `{folder.name}` of plugin `{plugin}` is skipped", "plugin-skill-skipped", warnings):
                _check_skill(folder, root)
                skills.append(folder)
    return skills


def _check_skill(folder: Path, root: Path) -> None:
    file = folder / "SKILL.md"
    require_inside(folder, root, folder=True)
    require_inside(file, root)
    try:
        # A view exposes the whole folder, so the only way to deny a link that escapes is to leave the skill out.
        read_tree(folder, within=root)
        refuse_conflict_markers(text := file.read_text(encoding="utf-8-sig"), file)
        _check_frontmatter(file, text)
    except Refusal as refusal:
        if (first := refusal.diagnostics[0]).code == "conflict-markers":
            raise  # To skip the skill would take it from the agents in the middle of a merge.
        raise Invalid(first.message, first.remedy, first.location or Location(str(folder))) from None
    except OSError as problem:
        raise _unreadable(folder, problem) from None
    except UnicodeDecodeError:
        raise Invalid("SKILL.md is not valid UTF-8", "Save it as UTF-8.", Location(str(file))) from None


def _check_frontmatter(file: Path, text: str) -> None:
    top = Location(str(file), 1, 1)
    try:
        node = compose(found[1]) if (found := _FRONTMATTER.match(text)) else None
    except YamlError as problem:
        raise Invalid(problem.cause, problem.remedy, Location(str(file), problem.line, problem.column)) from None
    if node is None or not is_map(to_value(node)):
        raise Invalid("it has no frontmatter", "Start it with `name` and `description` between two `---` lines.", top)
    # As written, since a name such as `2048` is text here.
    fields: dict[str, Value] = {key: cast(Any, value).value for key, (_, value) in entries(node).items()}
    for key, limit in _MAX_LENGTHS.items():
        value = fields.get(key)
        if (key in fields or key != "compatibility") and not (
            isinstance(value, str) and 0 < len(value.strip()) <= limit
        ):
            raise Invalid(f"`{key}` is missing, empty or too long", f"Give it 1 to {limit} characters of text.", top)
    name: str = fields["name"]
    if name != name.lower() or not all(word.isalnum() for word in name.split("-")):
        raise Invalid("`name` is not valid", "Use lowercase letters and digits, with single hyphens between.", top)
    if name != file.parent.name:
        raise Invalid("`name` differs from its folder's name", "Make them the same.", top)


def _unreadable(path: Path, problem: OSError) -> Invalid:
    return Invalid(f"cannot read {path.name}: {problem.strerror}", "Check its permissions.", Location(str(path)))
