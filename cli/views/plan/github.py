"""A check as GitHub annotations, built from its JSON report."""

import os
from collections.abc import Iterator
from pathlib import Path

from ....compiler.report.shapes import Refused, Report
from ..runner_log import inert_line
from .folding import Change
from .rows import ENTRY_MARKS, entry_change, lock_change, node_change, row_text

_MOST_LINES = 12
_WIDEST = 300
_OUT_OF_SYNC = "Out of sync with the manifest. Run `agentform apply`, and commit the result."
_CONFLICT = "Out of sync with the manifest. Make the two agree, or overwrite this with `agentform apply --force`."
_UNMANAGED = "Take it into the manifest with `agentform import`, or remove it."


def annotations(report: Report | Refused) -> Iterator[str]:
    for each in report["diagnostics"]:
        # This one is a warning elsewhere, but it fails a check.
        level = "error" if each["code"] == "interrupted" else each["severity"]
        lines = [each["message"], *each["remedy"].split("\n")]
        yield _annotation(level, each["code"], lines, each["file"], each["line"], each["column"])
    if "summary" not in report:
        return
    for each in report["unmanaged"]:
        level = "error" if report["unmanaged_policy"] == "fail" else "notice"
        lines = [f"No manifest owns this {each['kind']} of {', '.join(each['agents'])}.", _UNMANAGED]
        yield _annotation(level, each["name"], lines, each["path"], each["line"], None)
    if not report["has_changes"]:
        return
    for file in report["files"]:
        for entry in file["changes"]:
            yield _difference(entry["name"], entry_change(entry), file["path"], entry.get("line"))
    for folder in report["folders"]:
        for node in folder["changes"]:
            yield _difference(node["name"], node_change(node), str(Path(folder["path"], node["name"])))
    for entry in report["bundle"]:
        yield _difference(entry["name"], entry_change(entry), report["manifest"])
    for row in report["lock"]:
        yield _difference(row["name"], lock_change(row), str(Path(report["manifest"]).with_name("agentform.lock")))


def _difference(name: str, change: Change, file: str, line: int | None = None) -> str:
    advice = _CONFLICT if change.mark == ENTRY_MARKS["conflict"] else _OUT_OF_SYNC
    return _annotation("error", name, [advice, *map(row_text, change.rows())], file, line, None)


def _annotation(
    level: str, title: str, lines: list[str], file: str | None, line: int | None, column: int | None
) -> str:
    properties: dict[str, object] = {}
    if file and (relative := in_checkout(file)):
        properties = {"file": relative, "line": line, "col": column}
    elif file:
        lines = [f"{file}:{line}" if line else file, *lines]
    properties["title"] = f"agentform: {_clipped(title)}"
    shown = [*map(_clipped, lines[:_MOST_LINES]), *["..."] * (len(lines) > _MOST_LINES)]
    listed = ",".join(f"{name}={_property(str(value))}" for name, value in properties.items() if value is not None)
    return f"::{level} {listed}::{'%0A'.join(map(_data, shown))}"


def _clipped(text: str) -> str:
    return text if len(text) <= _WIDEST else f"{text[:_WIDEST]}..."


def _data(text: str) -> str:
    return inert_line(text).replace("%", "%25")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")


def in_checkout(file: str) -> str | None:
    """The path as GitHub knows it, from the top of the checkout. None for a file outside it."""
    path = Path(os.path.abspath(file))
    # Only the folder is resolved, since a skill's view is itself a link.
    path = Path(os.path.realpath(path.parent), path.name)
    if workspace := os.environ.get("GITHUB_WORKSPACE"):
        top = Path(os.path.realpath(workspace))
        # A workflow may check out into a folder of its workspace. Any repository further in is a submodule.
        candidates = [folder for folder in reversed(path.parents) if folder.is_relative_to(top)]
    else:
        top = Path.cwd()
        candidates = [top, *top.parents]
    root = next((folder for folder in candidates if os.path.exists(folder / ".git")), top)
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else None
