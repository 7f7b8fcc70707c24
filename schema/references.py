"""The `${...}` references in a manifest's strings."""

import re

from .frozen import frozen


@frozen
class EnvRef:
    """`${NAME}` or `${NAME:-default}`. Its value is never read at plan time."""

    name: str
    default: str | None = None

    def __str__(self) -> str:
        return f"${{{self.name}}}" if self.default is None else f"${{{self.name}:-{self.default}}}"


@frozen
class PlanRef:
    """`${var.NAME}` or `${path.NAME}`: filled in at plan time."""

    namespace: str
    name: str


Text = tuple[str | EnvRef, ...]
"""A string after plan-time filling: literal runs (never two in a row, never empty) and environment references."""


class BadReference(ValueError):
    """The message never repeats the string, which may be a secret."""

    def __init__(self, message: str, remedy: str) -> None:
        super().__init__(message)
        self.remedy = remedy


_TOKEN = re.compile(r"\$\$\{|\$\{([^}]*)(\}?)")
_ENV = re.compile(r"([A-Za-z_][A-Za-z0-9_]*)(?::-(.*))?", re.DOTALL)
_PLAN = re.compile(r"(var|path)\.([A-Za-z_][A-Za-z0-9_-]*)")
_FORMS = "Write ${NAME}, ${NAME:-default}, ${var.NAME}, ${path.home} or ${path.manifest}; $${ is a literal ${."


def parse_references(source: str) -> list[str | EnvRef | PlanRef]:
    parts: list[str | EnvRef | PlanRef] = []
    position = 0
    for match in _TOKEN.finditer(source):
        parts.append(source[position : match.start()])
        position = match.end()
        parts.append("${" if match[1] is None else _reference(match[1], closed=bool(match[2])))
    parts.append(source[position:])
    return [part for part in parts if part != ""]


def _reference(body: str, *, closed: bool) -> EnvRef | PlanRef:
    if not closed:
        raise BadReference("a `${` is never closed", _FORMS)
    if "${" in body:
        raise BadReference("references cannot be nested", "Give the default as plain text.")
    if plan := _PLAN.fullmatch(body):
        if plan[1] == "path" and plan[2] not in ("home", "manifest", "project"):
            remedy = "Use ${path.home}, ${path.manifest} or ${path.project}."
            raise BadReference(f"there is no ${{path.{plan[2]}}}", remedy)
        return PlanRef(plan[1], plan[2])
    if env := _ENV.fullmatch(body):
        return EnvRef(env[1], env[2])
    if body.startswith("env:") and _ENV.fullmatch(body[4:]):
        raise BadReference("`${env:NAME}` is one agent's own syntax", "Write ${NAME}; it is translated for each agent.")
    raise BadReference("a `${...}` is not a reference that agentform knows", _FORMS)


def join_text(parts: list[str | EnvRef]) -> Text:
    joined: list[str | EnvRef] = []
    for part in parts:
        if isinstance(part, str) and joined and isinstance(joined[-1], str):
            joined[-1] += part
        elif part != "":
            joined.append(part)
    return tuple(joined)


def literal(text: Text) -> str | None:
    """The plain string, or None if it holds an environment reference."""
    runs = [part for part in text if isinstance(part, str)]
    return "".join(runs) if len(runs) == len(text) else None
