"""`@path` in the instructions. A copy of it would name nothing, so the block holds that file's text."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ....schema.diagnostics import Location, Refusal, error
from ....schema.files import marked_lines
from ....targets.formats.document import MEGABYTE
from ....targets.formats.syntax import position
from ...workspace.git.tracking import Tracking
from ...workspace.host import real

SIZE_LIMIT = MEGABYTE
_DEEPEST = 20
_IMPORT = re.compile(r"(?<!\S)@((?:\\ |\S)+?)(?=[.,;:!?)]*(?!\S))")
_SPAN_OR_COMMENT = re.compile(r"(?<!`)(`+)(?!`)(?:[^\n]|\n(?!\n))+?(?<!`)\1(?!`)|(?s:<!--.*?-->)")
_SURELY_A_FILE = re.compile(r"(?:\.\.?|~)/.*|.*\.md")
_PROSE_SUFFIXES = ("", ".md", ".markdown", ".mdc", ".txt")


def mentions(text: str) -> Iterator[re.Match[str]]:
    """Each `@word` outside code and comments, with its place in `text`."""
    if "@" in text:
        prose = "\n".join(" " * len(line) if is_code else line for line, is_code in marked_lines(text))
        yield from _IMPORT.finditer(_SPAN_OR_COMMENT.sub(lambda found: " " * len(found[0]), prose))


def named_file(mention: re.Match[str], folder: Path, home: Path) -> Path:
    name = mention[1].replace("\\ ", " ")
    return real(home / name[2:] if name.startswith("~/") else folder / name)


@dataclass(frozen=True)
class LeftOut:
    """An import that stays as it is written."""

    message: str
    remedy: str
    at: Location
    works_anywhere: bool
    """An agent that follows imports finds it from any file."""


@dataclass
class Expansion:
    """The source's text for one file that agents read."""

    source: Path
    home: Path
    project: Path | None
    read: Callable[[Path], str | None]
    """A file's text, or None if there is no such file."""
    tracking: Tracking | None
    """Given if the text goes into a file that git has, which nothing of one machine may reach."""
    present: set[Path]
    """Files whose text the agent has already."""
    digests: dict[Path, str] = field(default_factory=dict[Path, str])
    left_out: list[LeftOut] = field(default_factory=list[LeftOut])
    _size: int = 0

    def of(self, path: Path, text: str, depth: int = 0) -> str:
        """An import on a line of its own gives way to the text. One in a sentence is named, and its text follows."""
        self.present.add(path)
        pieces: list[str] = []
        appended: list[str] = []
        done = 0
        for mention in mentions(text):
            start, end = mention.span()
            if (imported := self._imported(mention, path, text, depth)) is None:
                continue
            line = text[text.rfind("\n", 0, start) + 1 :].partition("\n")[0]
            is_alone = line.strip() == mention[0]
            pieces += text[done:start], imported if is_alone else f"`{mention[1]}`"
            if imported and not is_alone:
                appended.append(f"The text of `{mention[1]}`:\n\n{imported}")
            done = end
        whole = "".join([*pieces, text[done:]])
        return "\n\n".join([whole.strip("\n"), *appended]) if whole.strip() else ""

    def _imported(self, mention: re.Match[str], path: Path, text: str, depth: int) -> str | None:
        name, file = mention[1], named_file(mention, path.parent, self.home)
        if not (_SURELY_A_FILE.fullmatch(name) or os.path.isfile(file)):
            return None  # A person or a package.
        at = Location(str(path), *position(text, mention.start()))
        is_rooted = name.startswith("~/") or os.path.isabs(name)

        def leave_out(cause: str, remedy: str, *, works_anywhere: bool = False) -> None:
            self.left_out.append(LeftOut(f"@{name} {cause}", remedy, at, works_anywhere))

        if self.project is not None and (is_rooted or not _is_within(file, self.project)):
            message = f"a project's instructions can import only the project's own files, and not @{name}"
            remedy = "Move the file into the project and give a relative path, or import it in your own instructions."
            raise Refusal(error("outside-project", message, remedy, at))
        if self.tracking is not None and (is_rooted or not self._is_in_every_clone(file, self.tracking)):
            remedy = "Commit it beside the instructions, and import it by a relative path."
            return leave_out(
                "is not in every clone, so a tracked file cannot hold it", remedy, works_anywhere=is_rooted
            )
        if file in self.present:
            return ""
        if depth == _DEEPEST:
            return leave_out(f"is nested more than {_DEEPEST} imports deep", "Import it from the first file.")
        found = self.read(file)
        self.digests[file] = "" if found is None else hashlib.sha256(found.encode()).hexdigest()
        if found is None:
            return leave_out("names no text file", "Correct the path, or put it in backticks if it is no import.")
        self._size += len(found)
        if self._size > SIZE_LIMIT:
            message = f"with @{name}, the imports are larger than the limit of {SIZE_LIMIT >> 20} MiB"
            raise Refusal(error("bad-instructions", message, "Put it in backticks: agents can open it.", at))
        if file.suffix.lower() in _PROSE_SUFFIXES:
            return self.of(file, found, depth + 1)
        self.present.add(file)
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", found))])
        return "\n".join([fence, found.strip("\n"), fence])

    def _is_in_every_clone(self, file: Path, tracking: Tracking) -> bool:
        top = tracking.work_tree(self.source)
        return _is_within(file, top or self.project or self.source.parent) and not (top and tracking.is_ignored(file))


def _is_within(file: Path, folder: Path) -> bool:
    return file.is_relative_to(folder) and ".git" not in file.relative_to(folder).parts
