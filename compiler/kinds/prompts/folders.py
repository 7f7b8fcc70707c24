"""The files of one form in a folder, and reading one."""

import os
from collections.abc import Iterator
from pathlib import Path

from ....schema.diagnostics import Location, Refusal, TextError, error
from ....schema.files import read_file, refuse_conflict_markers, text_before, to_text
from ....targets.formats.syntax import position
from ....targets.prompts.files import Page, parse
from ....targets.spec.prompts import PromptFiles
from ...workspace.git.layouts import home_name, is_in_chezmoi
from ...workspace.host import real

_SIZE_LIMIT = 1024 * 1024
_ABOUT_THE_FOLDER = ("README.md", "Readme.md", "AGENTS.md", "LICENSE.md", "CHANGELOG.md")
"""Only so spelled: `changelog.md` is a usual command."""


def files_in(folder: Path, form: PromptFiles) -> Iterator[tuple[str, Path]]:
    """Each with the name that its path gives it in the home. A link that leads nowhere is among them."""
    seen, is_chezmoi = {real(folder)}, is_in_chezmoi(folder)

    def below(place: Path, prefix: str) -> Iterator[tuple[str, Path]]:
        try:
            with os.scandir(place) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except (FileNotFoundError, NotADirectoryError):
            return
        for entry in entries:
            name = home_name(entry.name) if is_chezmoi else entry.name
            if name.startswith(".") or name == "node_modules":
                continue
            if os.path.isdir(entry) and form.nests and (inner := real(place / entry.name)) not in seen:
                seen.add(inner)
                yield from below(place / entry.name, f"{prefix}{name}/")
            elif name.endswith(form.suffix) and name not in _ABOUT_THE_FOLDER and not os.path.isdir(entry):
                yield prefix + name.removesuffix(form.suffix), place / entry.name

    return below(folder, "")


def read_text(file: Path) -> str:
    if (data := read_file(file, _SIZE_LIMIT)) is None:
        raise Refusal(error("bad-prompt", "this link leads nowhere", "Remove it, or correct it.", Location(str(file))))
    try:
        if "\0" not in (text := to_text(data)):
            return text.replace("\r\n", "\n")
        before = text.partition("\0")[0]
    except UnicodeDecodeError as problem:
        before = text_before(problem)
    at = Location(str(file), *position(before, len(before)))
    raise Refusal(error("bad-encoding", "this is neither UTF-8 nor UTF-16 text", "Save the file as UTF-8.", at))


def read_page(text: str, file: Path, form: PromptFiles) -> Page:
    if "<<<<<<<" in text or ">>>>>>>" in text:
        refuse_conflict_markers(text, file)
    try:
        return parse(text, form)
    except TextError as problem:
        raise problem.refusal(file, "bad-prompt") from None
