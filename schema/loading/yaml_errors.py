"""Why a text is not YAML, in its writer's terms. ruamel's own messages quote the line, which may hold a secret."""

import re
from typing import Any

from ..diagnostics import TextError
from ..secrets import quoted_name

_QUOTE = "Put the whole value in quotes."
_ALIGN = "Line it up with its neighbours, using spaces."


class YamlError(TextError, ValueError):
    """A text that is not YAML."""


def error_at(mark: Any, cause: str, remedy: str) -> YamlError:
    return YamlError(cause, remedy, mark.line + 1, mark.column + 1)


def duplicate_key(mark: Any, key: str, first_line: int) -> YamlError:
    if key == "<<":
        return error_at(mark, f"duplicate key `<<`, first on line {first_line}", "Write `<<: [*first, *second]`.")
    cause = f"duplicate key {quoted_name(key)}, first on line {first_line}"
    return error_at(mark, cause, "Join the two, or rename or remove one.")


def line_and_column(text: str, index: int) -> tuple[int, int]:
    before = text[:index].removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return before.count("\n") + 1, len(before) - before.rfind("\n")


def explain(problem: Exception, text: str, position: int) -> YamlError:
    """`position` is how far the parser had come, for the problems that carry no place of their own."""
    index, cause, remedy = _diagnose(problem, text, position)
    return YamlError(cause, remedy, *line_and_column(text, index))


def _diagnose(problem: Any, text: str, position: int) -> tuple[int, str, str]:
    if marker := re.search(r"^(?:<{7}|>{7})(?: |\r?$)", text, re.MULTILINE):
        return marker.start(), "a merge conflict marker is left in the file", "Resolve the conflict and remove them."
    if fence := re.search(r"^```", text, re.MULTILINE):
        return fence.start(), "a Markdown code fence was pasted with the text", "Remove the lines of backticks."
    if hasattr(problem, "character"):
        cause = f"the control character U+{problem.character:04X} is not allowed in YAML"
        return problem.position, cause, "Remove it, and save the file as UTF-8."
    if isinstance(problem, AssertionError):
        return position, "this %YAML version is not supported", "Remove the %YAML line."
    what: str = getattr(problem, "problem", None) or ""
    context: str = getattr(problem, "context", None) or ""
    index: int = problem.problem_mark.index if getattr(problem, "problem_mark", None) else position
    start: int = problem.context_mark.index if getattr(problem, "context_mark", None) else index
    if "escape" in what or isinstance(problem, ValueError | OverflowError):
        return (
            max(text.rfind("\\", 0, index), start),
            "a backslash in double quotes starts an escape, and this one is not valid",
            "Use single quotes for a Windows path or a pattern, or double each backslash.",
        )
    if "quoted scalar" in context:
        return start, "a quote is never closed", "Add the closing quote."
    if "simple key" in context:
        index = start
    return (
        _by_character(text, index, context)
        or _by_false_space(text, index)
        or _by_structure(text, index, start, what, context)
    )


def _by_character(text: str, index: int, context: str) -> tuple[int, str, str] | None:
    line_start = max(text.rfind("\n", 0, index), text.rfind("\r", 0, index)) + 1
    before, here = text[line_start:index], text[index : index + 1]
    if "flow" in context and here == "{" and before.endswith("$"):
        cause = "an unquoted `${...}` inside `{...}` or `[...]` is read as the start of a map"
        return index - 1, cause, 'Put the whole value in quotes, as in ["${NAME}"].'
    if here == "\t":
        return index, "a tab is used for indentation, which YAML does not allow", "Indent with spaces."
    if "next token" in context and here and here in "@`%|>":
        return index, f"an unquoted value cannot start with {'a backtick' if here == '`' else f'`{here}`'}", _QUOTE
    if "alias" in context or "anchor" in context:
        sign = "*" if "alias" in context else "&"
        return max(text.rfind(sign, 0, index), 0), f"an unquoted value cannot start with `{sign}`", _QUOTE
    if "block" in context and before.strip() and before.endswith("\t"):
        return index - 1, "a tab stands inside an unquoted value", _QUOTE
    return None


def _by_false_space(text: str, index: int) -> tuple[int, str, str] | None:
    """Text copied from a web page has these. The parser stumbles on their line or on the next."""
    previous_line = text.rfind("\n", 0, max(text.rfind("\n", 0, index), 0)) + 1
    line_end = text.find("\n", index)
    pattern = re.compile(r"(?:^ *-?|:)([\u00a0\u2000-\u200b\u202f\u3000])", re.MULTILINE)
    if odd := pattern.search(text, previous_line, len(text) if line_end < 0 else line_end):
        cause = f"U+{ord(odd[1]):04X}, a non-breaking or other special space, stands where YAML needs a plain one"
        return odd.start(1), cause, "Replace it with a plain space."
    return None


def _by_structure(text: str, index: int, start: int, what: str, context: str) -> tuple[int, str, str]:
    line = text[text.rfind("\n", 0, index) + 1 : index]
    if "mapping values" in what:
        if re.search(r":\s", line):
            return index, "an unquoted value holds `: ` or ends with `:`, which starts a map", _QUOTE
        cause = "this key continues the value above: it is indented too far, or the line above lacks its `: `"
        return index, cause, f"{_ALIGN} If the text is one value, put it in quotes."
    if "simple key" in context:
        return index, "this line is not `key: value`", "Put a colon and a space after the key, or `#` before a comment."
    if "sequence entries" in what:
        return index, "a `- ` list cannot start on its key's line", "Start it on the next line, or write [a, b]."
    if "flow" in context:
        opening = text[start : start + 1]
        if opening in ("[", "{") and (index >= len(text) or "\n" in text[start:index]):
            cause = f"this `{opening}` is never closed, or a comma is missing before line "
            return start, cause + str(line_and_column(text, index)[0]), "Add the closing bracket or the comma."
        cause = "a value, comma or closing bracket is missing inside `[...]` or `{...}`"
        return index, cause, "Add it, and put quotes around values that hold any of `,[]{}`."
    if "block scalar" in context or "tag" in context or "tag" in what:
        sign = "`|` or `>`" if "block" in context else "`!`"
        return start, f"an unquoted value that starts with {sign} has a meaning in YAML that does not fit here", _QUOTE
    if "block" in context:
        if line.strip():
            return index, "unexpected text after a complete value", "Put the whole value in one pair of quotes."
        return index, "this line's indentation does not match the lines above it", _ALIGN
    return index, "this is not valid YAML", "Check the indentation, quotes and brackets here and just above."
