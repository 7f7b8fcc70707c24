"""The text of one file as a header and a body, and the other way."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress

from ...schema.diagnostics import TextError
from ...schema.frozen import frozen
from ...schema.loading.yaml_errors import YamlError
from ...schema.loading.yaml_nodes import compose_quickly, to_value
from ...schema.values import Value, is_map, same
from ..formats.yaml import render as yaml
from ..spec.prompts import PromptFiles

MARK = "# Written by agentform. Edit its source instead."
"""A comment, since a key of ours would make some agents drop the file."""

_OPENING = re.compile(r"\s*---[ \t]*\n")
_CLOSING = re.compile(r"^---[ \t]*(?:\n|\Z)", re.MULTILINE)
# Descriptions often go on with an unindented example of a conversation.
_KEY = re.compile(r"(?!user:|assistant:)([a-z][\w-]*)[ \t]*:(?:[ \t]+|$)")
_TEXT_KEYS = ("name", "description", "argument-hint")
_STRUCTURED_KEYS = ("extra", "hooks", "mcpServers", "permission")
_LIST_KEYS = ("tools", "disallowedTools", "paths")
_YAML = yaml.Style("\n", 2, 2)


@frozen
class Page:
    header: Mapping[str, Value]
    body: str
    is_clean: bool = True
    """A strict parser reads its text the same way."""

    def means(self, other: "Page") -> bool:
        """A map of permissions is ordered, but nobody reorders one and means nothing by it."""
        return self.body.strip() == other.body.strip() and same(dict(self.header), dict(other.header))


def parse(text: str, form: PromptFiles) -> Page:
    """Raises `TextError`."""
    text = re.sub(r"\r\n?", "\n", text)
    if form.body_key is not None:
        return _from_toml(text, form.body_key)
    if (opening := _OPENING.match(text)) is None:
        return Page({}, text)
    first_line = opening[0].count("\n")
    if (closing := _CLOSING.search(text, opening.end())) is None:
        raise TextError("the header that starts here never ends", "Close it with a line of `---`.", first_line, 1)
    written, body = text[opening.end() : closing.start()], text[closing.end() :]
    is_clean = False
    with suppress(YamlError):
        if is_map(header := to_value(compose_quickly(written)) or {}):
            is_clean = first_line == 1 and text[0] == "-"
            if all(isinstance(header.get(key), str | None) for key in _TEXT_KEYS):
                return Page(header, body, is_clean)
    return Page(_key_by_key(written, first_line + 1), body, is_clean)


def is_marked(text: str) -> bool:
    return MARK in text.split("\n", 2)[:2] or f"{MARK}\r" in text.split("\n", 2)[:2]


def line_of(text: str, key: str) -> int:
    found = re.search(rf"^{re.escape(key)}[ \t]*[:=]", text, re.MULTILINE)
    return text.count("\n", 0, found.start()) + 1 if found else 1


def spell(page: Page, form: PromptFiles | None, *, marked: bool = False) -> str:
    """Raises `TextError`."""
    lines, body = [MARK] * marked, page.body.strip("\n") + "\n"
    if form and form.body_key is not None:
        return "".join(f"{line}\n" for line in (*lines, *_toml_lines({**page.header, form.body_key: body})))
    bare = form.scoping.key if form and form.scoping and form.scoping.style == "bare" else None
    for key, value in page.header.items():
        is_bare = key == bare and isinstance(value, str) and value.isprintable()
        lines.append(f"{yaml.string(key, in_flow=False)}:{f' {value}' if is_bare else yaml.block(value, 0, _YAML)}")
    return "\n".join(["---", *lines, "---", "", body]) if lines or _OPENING.match(body) else body


def _key_by_key(written: str, first_line: int) -> dict[str, Value]:
    """Agents forgive unquoted colons and globs, so one such value must not cost the others."""
    chunks: dict[str, tuple[int, list[str]]] = {}
    lines: list[str] | None = None
    for number, line in enumerate(written.split("\n"), first_line):
        if key := _KEY.match(line):
            if key[1] in chunks:
                raise TextError(f"the header has `{key[1]}` twice", "Keep one.", number, 1)
            chunks[key[1]] = (number, lines := [line])
        elif lines is not None:
            lines.append(line)
        elif line.strip() and not line.startswith("#"):
            raise TextError("this line of the header is not `key: value`", "Remove it, or give it a key.", number, 1)
    return {key: _value(key, lines, number) for key, (number, lines) in chunks.items()}


def _value(key: str, lines: list[str], number: int) -> Value:
    try:
        parsed = to_value(compose_quickly("\n".join(lines)))
        if is_map(parsed) and list(parsed) == [key] and (key not in _TEXT_KEYS or isinstance(parsed[key], str | None)):
            return parsed[key]
    except YamlError as problem:
        if key in _STRUCTURED_KEYS:
            raise TextError(problem.cause, problem.remedy, number + (problem.line or 1) - 1, problem.column) from None
    first, *rest = (lines[0].partition(":")[2], *lines[1:])
    items = [line.strip() for line in rest if line.strip() and not line.lstrip().startswith("#")]
    if key not in _TEXT_KEYS and not first.strip() and all(item.startswith("- ") for item in items):
        return [item[2:].strip().strip("\"'") for item in items]
    text = "\n".join(line.strip() for line in (first, *rest)).strip()
    if key in _LIST_KEYS and ((_KEY.search(text) and "(" not in text) or text.startswith("[") != text.endswith("]")):
        raise TextError(f"`{key}` is not a list", f"Write `{key}: [one, two]`.", number, 1)
    return text[1:-1] if key in _LIST_KEYS and text.startswith("[") else text


def _from_toml(text: str, body_key: str) -> Page:
    import tomllib

    try:
        header = tomllib.loads(text)
    except tomllib.TOMLDecodeError as problem:
        line = re.search(r"at line (\d+)", str(problem))
        cause = f"this is not valid TOML: {str(problem).partition(' (at ')[0]}"
        raise TextError(cause, "Correct that line.", int(line[1]) if line else None) from None
    if not isinstance(body := header.pop(body_key, None), str):
        raise TextError(f"it has no `{body_key}`", f'Add `{body_key} = "..."`.', 1, 1)
    return Page(header, body)


def _toml_lines(fields: Mapping[str, Value]) -> list[str]:
    """tomlkit would take as long to import as a plan's other work, so it spells only what is not plain text."""
    lines: list[str] = []
    for key, value in fields.items():
        if not (isinstance(value, str) and key.isascii() and key.isidentifier()) or re.search("[\ud800-\udfff]", value):
            from ..formats.toml.render import Style

            lines.append(Style("\n").pair(key, value))
        elif value.endswith("\n") and not re.search(r"'''|[\x00-\x08\x0b-\x1f\x7f]", value):
            lines.append(f"{key} = '''\n{value}'''")
        else:
            lines.append(f"{key} = " + json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f"))
    return lines
