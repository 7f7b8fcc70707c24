"""The skills that plugins bring. One that needs another name or its placeholders filled in is served from a copy."""

import hashlib
import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ....schema.files import to_text
from ....schema.frozen import frozen
from ...apply import outputs
from ...workspace.trees import content_digest, read_tree
from .walk import SKILL_FILE

_HEADER = re.compile(r"\s*---[ \t]*\r?\n(.*?)^---", re.DOTALL | re.MULTILINE)
_NAME = re.compile(r"^name[ \t]*:[^\r\n]*(?:\r?\n[ \t]+[^\r\n]*)*", re.MULTILINE)


@frozen
class Bundled:
    """No link in its folder may leave `root`."""

    folder: Path
    root: Path
    origin: str
    fetched: bool
    agents: frozenset[str]
    name: str
    long_name: str
    """With its plugin's, for when another skill has `name`."""
    fill: Callable[[str, Path], str] | None = None
    """Gives a skill's text, from that folder, as an agent should see it."""


def named(skill: Bundled, name: str, store: Path) -> Bundled:
    """The skill as it is if that will do, or else a copy in `store`, which is real. Raises Refusal and OSError."""
    if skill.fill is None and name == skill.name:
        return skill
    text = to_text((skill.folder / SKILL_FILE).read_bytes(), "replace")
    adapted = _with_name(skill.fill(text, skill.folder) if skill.fill else text, name)
    if adapted == text:
        return replace(skill, name=name)
    tree, data = read_tree(skill.folder, within=skill.root), adapted.encode()
    tree = replace(tree, files={**tree.files, SKILL_FILE: content_digest(data)})
    # Named by its content, so that a change shows in the plan and the earlier copy is there for `rollback`.
    folder = store / hashlib.sha256(repr((tree.digest, sorted(tree.runnable))).encode()).hexdigest()[:16] / name
    for file in (file for file in tree.files if not os.path.isfile(folder / file)):
        content = data if file == SKILL_FILE else (skill.folder / file).read_bytes()
        outputs.keep_copy(store.parent, folder / file, content, runnable=file in tree.runnable)
    return replace(skill, folder=folder, root=folder, fetched=True, name=name)


def _with_name(text: str, name: str) -> str:
    if (header := _HEADER.match(text)) is None:
        return text
    line = f'name: "{name}"' if re.fullmatch(r"\d.*|true|false|null", name) else f"name: {name}"
    if (old := _NAME.search(text, *header.span(1))) is None:
        return f"{text[: header.start(1)]}{line}\n{text[header.start(1) :]}"
    is_right = old[0].partition(":")[2].strip().strip("\"'") == name
    return text if is_right else text[: old.start()] + line + text[old.end() :]
