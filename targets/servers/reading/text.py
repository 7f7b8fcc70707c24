"""An agent's strings, taken apart into literal text and references, and put together as a manifest's."""

import re
from collections.abc import Collection, Iterable

from ....schema.frozen import frozen
from ....schema.references import EnvRef
from ....schema.values import Value, is_list, is_map
from ...spec.dialect import Dialect, References

_NAME = r"[A-Za-z_][A-Za-z0-9_]*"


@frozen
class AgentOnly:
    """Text that its agent replaces and that a manifest has no word for, such as `${input:token}`."""

    text: str


Part = str | EnvRef | AgentOnly


def native_parts(dialect: Dialect, text: str, place: str, listed: Collection[str] | None = None) -> list[Part]:
    """`listed` holds the variables that the entry lists, for agents that replace no others."""
    references = dialect.references
    if references is None or place not in references.places:
        return [text] if text else []
    parts: list[Part] = []
    position = 0
    for match in re.finditer(references.expanded, text):
        if match.start() < position:
            continue
        part, end = _reference(references, text, match)
        if references.listed_only and listed is not None and match[match.lastindex or 0] not in listed:
            continue
        parts += (text[position : match.start()], part)
        position = end
    return [part for part in (*parts, text[position:]) if part != ""]


def manifest_text(parts: Iterable[Part], project_root: str | None) -> str:
    def spelled(part: Part) -> str:
        if isinstance(part, AgentOnly):
            return "${path.project}" if part.text == project_root else escaped(part.text)
        return escaped(part) if isinstance(part, str) else str(part)

    return "".join(map(spelled, parts))


def in_current_words(dialect: Dialect, value: Value) -> Value:
    """`${workspaceRoot}` is the older name of the project's folder."""
    if is_map(value):
        return {key: in_current_words(dialect, item) for key, item in value.items()}
    if is_list(value):
        return [in_current_words(dialect, item) for item in value]
    root = dialect.project_root
    return value.replace("${workspaceRoot}", root) if root and isinstance(value, str) else value


def escaped(text: str) -> str:
    return text.replace("${", "$${")


def _reference(references: References, text: str, match: re.Match[str]) -> tuple[Part, int]:
    # An agent that replaces a bare `$NAME` reads a variable there.
    forms = [re.escape(form) for form in (references.form, references.form_with_default, "$NAME") if form]
    for form in forms:
        pattern = form.replace("NAME", f"(?P<name>{_NAME})").replace("DEFAULT", "(?P<default>[^{}]*)")
        if found := re.compile(pattern).match(text, match.start()):
            return EnvRef(found["name"], found.groupdict().get("default")), found.end()
    return AgentOnly(match[0]), match.end()
