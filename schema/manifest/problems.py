"""What is wrong at a place in the manifest's data, and pydantic's errors in those terms."""

import re
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

from pydantic import ValidationError

from ..diagnostics import suggestion
from ..frozen import frozen
from ..secrets import MASK, quoted_name
from ..values import Value, is_list, is_map
from .fields import Invalid, Section
from .model import AS_LIST, AS_MAP, AS_TEXT, Manifest, Server

Keys = tuple[str | int, ...]


@frozen
class Problem:
    keys: Keys
    code: str
    message: str
    remedy: str
    severity: Literal["error", "warning"] = "error"
    on_key: bool = False
    """The key is at fault, not its value."""
    meant: str | None = None
    """For an unknown key, the known one that it probably stands for."""


def subject(keys: Keys) -> str:
    """A place as messages name it: `servers.db.args[2]`."""
    parts = (f"[{key}]" if isinstance(key, int) else "." + quoted_name(key).strip("`") for key in keys)
    return f"`{''.join(parts).removeprefix('.')}`" if keys else "the manifest"


def key_subject(keys: Keys) -> str:
    name = quoted_name(str(keys[-1]))
    return f"{'a name' if name == MASK else f'the name {name}'} in {subject(keys[:-1])}"


def from_validation(failure: ValidationError) -> Iterator[Problem]:
    for found in failure.errors(include_url=False):
        keys, kind, value = (
            tuple(key for key in found["loc"] if key not in (AS_LIST, AS_MAP, AS_TEXT)),
            found["type"],
            found["input"],
        )
        context = found.get("ctx", {})
        if isinstance(invalid := context.get("error"), Invalid):
            if keys[-1] == "[key]" and keys[-2] == value:
                message = f"{key_subject(keys[:-1])} {invalid}"
                yield Problem(keys[:-1], "invalid-name", message, invalid.remedy, on_key=True)
            else:
                yield Problem(keys, invalid.code, f"{subject(keys)} {invalid}", invalid.remedy)
        elif kind == "extra_forbidden":
            yield _unknown_key(keys, value)
        elif kind == "missing":
            yield _missing_key(keys)
        elif kind == "literal_error":
            yield unknown_choice(keys, value, re.findall(r"'([^']*)'", context["expected"]))
        else:
            yield _wrong_type(keys, kind, value)


def _section_at(keys: Keys) -> type[Section]:
    annotation: Any = Manifest
    for key in keys:
        is_section = get_origin(annotation) is None
        annotation = annotation.model_fields[key].annotation if is_section else get_args(annotation)[-1]
        while get_origin(annotation) not in (None, dict, list):
            annotation = get_args(annotation)[0]  # through `X | None` and Annotated
    return annotation


def _unknown_key(keys: Keys, value: Value) -> Problem:
    from difflib import get_close_matches

    key, section = str(keys[-1]), _section_at(keys[:-1])
    folded = re.sub(r"[_-]", "", key[:80].lower())
    nearest = get_close_matches(folded, list(section.model_fields), n=1, cutoff=0.7)
    meant = section.foreign_keys.get(folded) or next(iter(nearest), None)
    known = f"Use one of: {', '.join(section.model_fields)}."
    if folded == "disabled" and meant:
        remedy = "Write `enabled: false` to turn a server off."
    elif meant:
        remedy = f"Did you mean `{meant}`?"
    elif re.search(r"[:=]", key):
        remedy = "Write `key: value`, with a space after the colon."
    elif section is Server:
        remedy = f"{known} An agent's own key goes under `extra`, as in `extra: {{codex: {{KEY: VALUE}}}}`."
    elif section is Manifest and (key in Server.model_fields or (is_map(value) and {"command", "url"} & set(value))):
        remedy = "Servers and their keys go under `servers:`; check the indentation."
    else:
        remedy = known
    message = f"unknown key {quoted_name(key)} in {subject(keys[:-1])}"
    return Problem(keys, "unknown-key", message, remedy, on_key=True, meant=meant)


def _missing_key(keys: Keys) -> Problem:
    examples = _section_at(keys[:-1]).model_fields[str(keys[-1])].examples or ["..."]
    example = str(examples[0]).replace("'", "")
    return Problem(keys, "missing-key", f"{subject(keys[:-1])} needs `{keys[-1]}`", f"Add `{keys[-1]}: {example}`.")


_OTHER_WORDS = {
    "darwin": "macos",
    "mac": "macos",
    "osx": "macos",
    "win32": "windows",
    "global": "user",
    "streamablehttp": "http",
    "remote": "http",
}


def unknown_choice(keys: Keys, value: Value, choices: list[str]) -> Problem:
    word = re.sub(r"[_-]", "", value[:80].lower()) if isinstance(value, str) else ""
    message = f"{subject(keys)} must be {', '.join(choices[:-1])} or {choices[-1]}"
    return Problem(keys, "invalid-value", message, suggestion(_OTHER_WORDS.get(word, word), choices))


def _wrong_type(keys: Keys, kind: str, value: Value) -> Problem:
    found = "a map" if is_map(value) else "a list" if is_list(value) else "a single value"
    if kind == "string_type":
        wanted, remedy = "text", "Put it in quotes if it holds `: ` or starts with `[`, `{` or `- `."
        if keys[-1] == "command":
            remedy = "Give the program alone as `command`, and its arguments as `args: [...]`."
    elif kind == "list_type":
        wanted, remedy = "a list", "Write [first, second], or one `- item` on each line."
    elif kind in ("dict_type", "model_type"):
        wanted, remedy = "a map", "Write `key: value` lines, indented below it, with a space after each colon."
        if keys == ("skills",):
            remedy = "List the folders under `sources`, as in `skills: {sources: [./skills]}`."
    else:
        return Problem(keys, "invalid-value", f"{subject(keys)} is not valid", "See `agentform schema` for its form.")
    return Problem(keys, "wrong-type", f"{subject(keys)} must be {wanted}, not {found}", remedy)
