"""A plugin's skills. Those of an Agent Plugins package must conform to Agent Skills, which others need not."""

import os
import re
from pathlib import Path
from typing import Any, cast

from ....schema.diagnostics import Diagnostic, Location, Refusal
from ....schema.files import refuse_conflict_markers
from ....schema.loading.yaml_errors import YamlError
from ....schema.loading.yaml_nodes import compose, entries, to_value
from ....schema.values import Value, is_map
from ...workspace.host import real
from ...workspace.trees import read_tree
from ..skills.frontmatter import Unusable, parse_frontmatter
from .files import Invalid, losing, require_inside
from .layouts import Declaration, listed, unreadable
from .metadata import plain_name

_FRONTMATTER = re.compile(r"(---[ \t]*\n.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_MAX_LENGTHS = {"name": 64, "description": 1024, "compatibility": 500}


def find_skills(root: Path, plugin: str, warnings: list[Diagnostic]) -> list[Path]:
    """The conforming skills' folders. Each other one gets a warning. Raises `Invalid`."""
    if not os.path.lexists(base := root / "skills"):
        return []
    require_inside(base, root, folder=True)
    skills: list[Path] = []
    for folder in listed(base):
        if os.path.lexists(folder / "SKILL.md"):
            with losing(f"skill `{folder.name}` of plugin `{plugin}` is skipped", "plugin-skill-skipped", warnings):
                _check_frontmatter(folder / "SKILL.md", _read_skill(folder, root))
                skills.append(folder)
    return skills


def find_published_skills(
    declared: Declaration, plugin: str, warnings: list[Diagnostic], *, shares_root: bool
) -> dict[str, Path]:
    """By name. Paths in the metadata add to `skills/`, unless the plugin `shares_root` with its whole marketplace."""
    given, usual = list(declared.values("skills")), declared.root / "skills"
    folders: list[Path] = []
    lost = f"skills of plugin `{plugin}` are disabled"
    for file, value in given:
        with losing(lost, "plugin-skills-disabled", warnings):
            folders += _skill_folders(declared.path(file, "skills", value), declared.bounds)
    with losing(lost, "plugin-skills-disabled", warnings):
        if os.path.lexists(usual) and not (given and shares_root):
            folders += _skill_folders(usual, declared.bounds)
        elif not given and os.path.lexists(declared.root / "SKILL.md"):
            folders.append(declared.root)
    skills: dict[str, Path] = {}
    for folder in {real(folder): folder for folder in folders}.values():
        label = plugin if folder == declared.root else folder.name
        with losing(f"skill `{label}` of plugin `{plugin}` is skipped", "plugin-skill-skipped", warnings):
            at = Location(str(folder / "SKILL.md"))
            try:
                name = parse_frontmatter(_read_skill(folder, declared.bounds).encode()).name
            except Unusable as reason:
                raise Invalid(f"its SKILL.md {reason}", reason.remedy, at) from None
            name = name if name and name == plain_name(name) and name not in skills else plain_name(label)
            if skills.setdefault(name, folder) != folder:
                raise Invalid(f"the plugin has another skill named `{name}`", "Rename one.", at)
    return skills


def _skill_folders(place: Path, bounds: Path, depth: int = 3) -> list[Path]:
    """It may be one skill, or hold them, in groups too."""
    place = place.parent if place.name == "SKILL.md" else place
    if os.path.lexists(place / "SKILL.md"):
        return [place]
    require_inside(place, bounds, folder=True)
    inner = (each for each in listed(place) if depth and each.name[0] not in "._" and each.is_dir())
    return [folder for each in inner for folder in _skill_folders(each, bounds, depth - 1)]


def _read_skill(folder: Path, root: Path) -> str:
    file = folder / "SKILL.md"
    require_inside(folder, root, folder=True)
    require_inside(file, root)
    try:
        # A view exposes the whole folder, so the only way to deny a link that escapes is to leave the skill out.
        read_tree(folder, within=root)
        refuse_conflict_markers(text := file.read_text(encoding="utf-8-sig"), file)
    except Refusal as refusal:
        if (first := refusal.diagnostics[0]).code == "conflict-markers":
            raise  # To skip the skill would take it from the agents in the middle of a merge.
        raise Invalid(first.message, first.remedy, first.location or Location(str(folder))) from None
    except OSError as problem:
        raise unreadable(folder, problem) from None
    except UnicodeDecodeError:
        raise Invalid("SKILL.md is not valid UTF-8", "Save it as UTF-8.", Location(str(file))) from None
    return text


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
