"""TOML text to a value, with errors that are located and quote nothing."""

import re

import tomli

from ....schema.values import Value
from ..braces import BLANK
from ..syntax import MAX_DEPTH, FormatError, deepest_bracket, huge_integer, nests_too_deep, too_deep

COMMENT = re.compile(r"#[^\r\n]*")
# Strings match even when unclosed: a failed match would be retried from each later quote.
_STRING_OR_COMMENT = re.compile(
    r'"""[^"\\]*(?:(?:\\[\s\S]|"(?!""))[^"\\]*)*"{0,5}'
    r"|'''[\s\S]*?(?:'{3,5}|\Z)"
    r'|"[^"\\\n]*(?:\\.[^"\\\n]*)*"?'
    r"|'[^'\n]*'?"
    rf"|{COMMENT.pattern}"
)
_DOTTED_RUN = re.compile(r"\.[^=,\n]*")
_POSITION = re.compile(r"\(at line (\d+), column (\d+)\)$")

_DEFINED_TWICE = "a key or table is defined more than once", "Merge the definitions into one."
_BAD_ESCAPE = "a string holds an invalid escape", "Write a backslash as two, or use single quotes."
_BAD_CHARACTER = "a line break or control character is not allowed here", "Close the string, or escape the character."
_CAUSES = {
    "Cannot": _DEFINED_TWICE,
    "Duplicate": _DEFINED_TWICE,
    "Unescaped": _BAD_ESCAPE,
    "Invalid hex": _BAD_ESCAPE,
    "Escaped": _BAD_ESCAPE,
    "Illegal character": _BAD_CHARACTER,
    "Found invalid character": _BAD_CHARACTER,
    "Invalid value": ("a value is expected here", "Add one; text needs quotes."),
    "Expected '='": ("an equals sign is expected after the key", "Add it, or put the key in quotes."),
    "Expected newline": ("the line should end here", "Remove the stray text, or start a new line."),
    "Unclosed": ("a comma or closing bracket is expected here", "Add the one that is missing."),
}


def masked(text: str) -> str:
    """The text with only its structure left: each string is a run of quotes, and each comment a run of spaces."""
    return _STRING_OR_COMMENT.sub(lambda match: (" " if match[0][0] == "#" else '"') * len(match[0]), text)


def comments_in(text: str) -> list[str]:
    return [token for token in _STRING_OR_COMMENT.findall(text) if token[0] == "#"]


def read(text: str) -> dict[str, Value]:
    code = masked(text)
    # tomli needs time and memory quadratic in the length of a dotted key.
    for run in _DOTTED_RUN.finditer(code):
        if run[0].count(".") >= MAX_DEPTH:
            raise too_deep(text, run.start())
    try:
        value = tomli.loads(text)
    except tomli.TOMLDecodeError as problem:
        raise _explained(text, str(problem)) from None
    except RecursionError:
        raise too_deep(text, deepest_bracket(code)) from None
    except ValueError:
        raise huge_integer(text, code) from None
    if nests_too_deep(value):
        raise too_deep(text, deepest_bracket(code))
    return value


def _explained(text: str, message: str) -> FormatError:
    unknown = "this is not valid TOML", "Correct the syntax here."
    cause = next((cause for start, cause in _CAUSES.items() if message.startswith(start)), unknown)
    if where := _POSITION.search(message):
        return FormatError(*cause, int(where[1]), int(where[2]))
    if cause is not _DEFINED_TWICE:
        cause = "the file is cut short", "Close what is still open, or restore the file from a backup."
    return FormatError.at(text, len(text.rstrip(BLANK)), *cause)
