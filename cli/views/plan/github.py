"""A check as GitHub annotations, built from its JSON report."""

from collections.abc import Iterator
from pathlib import Path

from ..runner_log import inert_line
from .checkout_paths import in_checkout
from .rows import Report, Row, entry_rows, lock_rows, node_rows, row_text

_MOST_LINES = 12
_WIDEST = 300
_OUT_OF_SYNC = "Out of sync with the manifest. Run `agentform apply`, and commit the result."
_CONFLICT = "Out of sync with the manifest. Make the two agree, or overwrite this with `agentform apply --force`."
_UNMANAGED = "Take it into the manifest with `agentform import`, or remove it."


def annotations(report: Report) -> Iterator[str]:
    for each in report["diagnostics"]:
        # This one is a warning elsewhere, but it fails a check.
        level = "error" if each["code"] == "interrupted" else each["severity"]
        lines = [each["message"], *each["remedy"].split("\n")]
        yield _annotation(level, each["code"], lines, each["file"], each["line"], each["column"])
    for each in report.get("unmanaged", ()):
        level = "error" if report["unmanaged_policy"] == "fail" else "notice"
        lines = [f"No manifest owns this {each['kind']} of {', '.join(each['agents'])}.", _UNMANAGED]
        yield _annotation(level, each["name"], lines, each["path"], each["line"], None)
    if not report.get("has_changes"):
        return
    for file in report["files"]:
        for entry in file["changes"]:
            yield _difference(entry, entry_rows(entry, None), file["path"])
    for folder in report["folders"]:
        for node in folder["changes"]:
            yield _difference(node, node_rows(node, 0), str(Path(folder["path"], node["name"])))
    for entry in report["bundle"]:
        yield _difference(entry, entry_rows(entry, None), report["manifest"])
    for row in report["lock"]:
        yield _difference(row, lock_rows(row), str(Path(report["manifest"]).with_name("agentform.lock")))


def _difference(change: Report, rows: Iterator[Row], file: str) -> str:
    advice = _CONFLICT if change.get("action") == "conflict" else _OUT_OF_SYNC
    return _annotation("error", change["name"], [advice, *map(row_text, rows)], file, change.get("line"), None)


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
