"""Reading a served skill's files, for a model and for `skill show`."""

import json
import posixpath
from pathlib import Path

from ..core.service import Json
from ..core.tools import ToolError, nearest, some

MAIN_FILE = "SKILL.md"
_MAX_BYTES = 8 * 1024 * 1024
_LISTED_FILES = 60


def read_file(skill: Json, file: str = MAIN_FILE) -> str:
    """Only what the bundle lists for the skill, and no link is followed out of its folder. Raises ToolError."""
    folder, files = Path(skill["folder"]), [MAIN_FILE, *skill.get("files", ())]
    name = posixpath.normpath(file.replace("\\", "/")).removeprefix(f"{folder.as_posix()}/")
    if name not in files:  # Skills that were written on macOS often name a file in another case.
        name = next((each for each in files if each.casefold() == name.casefold()), name)
    if name == MAIN_FILE and "text" in skill:
        return skill["text"]
    if name not in files:
        close = [each for each in files if each.startswith(f"{name}/")] or [*nearest(name, files), *files]
        listing = some(dict.fromkeys(close), _LISTED_FILES)
        raise ToolError(f"The skill {skill['name']} has no file {file[:200]!r}. It has: {listing}")
    try:
        path = (folder / name).resolve(strict=True)
        if not path.is_relative_to(folder.resolve()) and (name, str(path)) != (MAIN_FILE, skill.get("linked")):
            raise ToolError(f"{name} is a link out of the skill {skill['name']}, so it was not read.")
        is_readable = path.is_file() and path.stat().st_size <= _MAX_BYTES
        data = path.read_bytes() if is_readable else None
    except (OSError, RuntimeError) as problem:  # The second is a circle of links.
        raise ToolError(f"{name} cannot be read ({problem}). If the skill changed, run `agentform apply`.") from None
    if data is None or "\0" in (text := data.decode(json.detect_encoding(data), "replace")):
        raise ToolError(f"{name} is too large, or is not text. Use it by its path: {folder / name}")
    return text


def whereabouts(skill: Json) -> str:
    """What follows a skill's text."""
    place = f"The files that this skill names are in {skill['folder']}"
    if not (files := skill.get("files")):
        return place
    return f"{place}\nRun a script by its path there. The files: {some(files, _LISTED_FILES)}"
