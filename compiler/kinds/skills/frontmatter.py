"""What a SKILL.md says about itself, and what in it would trip an agent."""

import codecs
import re
from typing import Any

from ....schema.files import to_text
from ....schema.frozen import frozen
from ....schema.values import Value, is_map
from .header import HeaderReader

MAX_DESCRIPTION = 1024
MAX_HEADER = 64 * 1024

_OPENING = re.compile(r"(\s*)---[ \t]*\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*$", re.MULTILINE)
_CONTROL = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Unusable(Exception):
    """No agent would load this skill. The message goes on from "its SKILL.md"."""

    def __init__(self, message: str, remedy: str) -> None:
        super().__init__(message)
        self.remedy = remedy


@frozen
class Quirk:
    """Something that we can read, and an agent may not. The message goes on from "its SKILL.md"."""

    message: str
    remedy: str


@frozen
class Frontmatter:
    name: str | None
    description: str
    version: str | None
    quirks: tuple[Quirk, ...] = ()


def parse_frontmatter(data: bytes) -> Frontmatter:
    quirks: list[Quirk] = []
    header, controls = _CONTROL.subn("", _header(_decode(data, quirks), quirks))
    if controls:
        quirks.append(Quirk("has control characters or colour codes, so some agents will skip it", "Remove them."))
    fields = _fields(header, quirks)
    if (description := _text(fields.get("description"))) is None:
        raise Unusable("has no description", "Add `description: ...`, as text that says when to use the skill.")
    if len(description) > MAX_DESCRIPTION:
        message = f"has a description of more than {MAX_DESCRIPTION} characters, which some agents refuse"
        quirks.append(Quirk(message, "Shorten it."))
    metadata = fields.get("metadata")
    version = _text(fields.get("version"))
    nested = _text(metadata.get("version")) if is_map(metadata) else None
    if version and nested and version != nested:
        quirks.append(Quirk("has a `version` and a different `metadata.version`; `version` counts", "Keep one."))
    version = version or nested
    if version and re.fullmatch(r"\d+\.\d+0", version) and re.search(rf"version: +{re.escape(version)}", header):
        quirks.append(Quirk(f"has the version {version}, which YAML reads as a shorter number", "Put it in quotes."))
    return Frontmatter(_text(fields.get("name")), description, version, tuple(quirks))


def _decode(data: bytes, quirks: list[Quirk]) -> str:
    try:
        text = to_text(data)
    except UnicodeDecodeError as problem:
        text = data.decode("cp1252", "replace") if problem.encoding == "utf-8" else to_text(data, "replace")
    if text.encode() != data.removeprefix(codecs.BOM_UTF8):
        quirks.append(Quirk("is not UTF-8, which agents expect", "Save it as UTF-8 without a BOM."))
    elif data.startswith(codecs.BOM_UTF8):
        quirks.append(Quirk("starts with a BOM, which hides the frontmatter from some agents", "Save it without one."))
    return text[:MAX_HEADER].replace("\r\n", "\n").replace("\r", "\n")


def _header(text: str, quirks: list[Quirk]) -> str:
    if (opening := _OPENING.match(text)) is None:
        raise Unusable("has no frontmatter", "Start it with `name` and `description` between two `---` lines.")
    if opening[1]:
        quirks.append(Quirk("has white space before `---`, which hides the frontmatter from some agents", "Remove it."))
    if (closing := _CLOSING.search(text, opening.end())) is None:
        raise Unusable("has frontmatter that never ends", f"Close it with a `---` line within {MAX_HEADER >> 10} KiB.")
    return text[opening.end() : closing.start()]


def _fields(header: str, quirks: list[Quirk]) -> dict[str, Value]:
    reader = HeaderReader()
    fields = reader.read(header)
    if not reader.in_doubt:
        return fields
    from ruamel.yaml import YAML

    parser: Any = YAML(typ="base", pure=True)  # Every scalar stays text, so that 1.10 is not 1.1.
    try:
        parsed = parser.load(header)
    except Exception as problem:  # ruamel.yaml raises many kinds besides its own.
        mark = getattr(problem, "problem_mark", None)
        where = f" near line {mark.line + 2}" if mark else ""
        remedy = "Quote each value that holds `: ` or starts with a symbol, indent with spaces, and repeat no key."
        if not _text(fields.get("description")):
            raise Unusable(f"has frontmatter that is not valid YAML{where}", remedy) from None
        quirks.append(Quirk(f"is not valid YAML{where}, so some agents will skip it", remedy))
        return fields
    return parsed if is_map(parsed) else {}


def _text(value: Value) -> str | None:
    if not isinstance(value, str) or value.strip() in ("", "~", "null", "Null", "NULL"):
        return None
    # An escape can spell a control character or half a character, and neither is fit to print.
    return _CONTROL.sub("", value).strip().encode("utf-16", "surrogatepass").decode("utf-16", "replace") or None
