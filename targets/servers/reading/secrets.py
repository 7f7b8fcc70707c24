"""Finding the secrets that people paste into a server's settings, and naming variables for them."""

import re
from collections.abc import Iterator, Sequence

from ....schema.frozen import frozen
from ....schema.secrets import MASK, announcing_flags, mask_value
from ....schema.values import Value

_PLACEHOLDER = (
    r"(?i)<[^<>]*>|\[[a-z_ -]*\]|\{+[\w .-]*\}+|(?:.*[^a-z0-9])?(?:x{3,}|\*{3,}|\.{3}|…)"
    r"|(?:[a-z]+[-_ ]+)*(?:your|replace|insert|placeholder|redacted|change[-_ ]?me|todo)(?:[-_ ]+[a-z]+)*"
    r"|(?:[a-z]+[-_ ]+)+here"
)


@frozen
class Pasted:
    value: str
    variable: str
    """A name to suggest for it."""


def labels(items: Sequence[Value], label: str) -> Iterator[str]:
    """For each item of a list, the name that it stands under: the flag before it, if that announces a secret."""
    for flag, item in zip(announcing_flags(items), items, strict=True):
        yield "" if str(item).startswith("--") else flag or label


def is_placeholder(value: str) -> bool:
    return len(value) < 200 and re.fullmatch(_PLACEHOLDER, value) is not None


def split_secrets(text: str, server: str, label: str, *, is_variable: bool) -> list[str | Pasted]:
    """`text` in pieces. `label` is the name that it stands under, and `is_variable` says that this is in `env`."""
    masked: str = mask_value(text, label)
    if masked == text:
        return [text]
    if masked == MASK and (scheme := re.match(r"(?i)(?:bearer|basic|token) +(?=\S)", text)):
        masked = scheme[0] + MASK
    *heads, tail = masked.split(MASK)
    found = re.fullmatch("(.*?)".join(map(re.escape, (*heads, tail))), text, re.DOTALL)
    if found is None:
        return [Pasted(text, _variable_name(server, label, ""))]
    pieces: list[str | Pasted] = []
    for head, value in zip(heads, found.groups(), strict=True):
        keeps_name = is_variable and masked == MASK and re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", label)
        pieces += (head, Pasted(value, label if keeps_name else _variable_name(server, label, head)))
    return [*pieces, tail]


def qualified_variable(server: str, what: str) -> str:
    what = "token" if what.lower() == "authorization" else what
    stem = re.sub(r"[^A-Z0-9]+", "_", f"{server}_{what}".upper()).strip("_")
    return stem if stem[:1].isalpha() else f"MCP_{stem}"


def _variable_name(server: str, label: str, head: str) -> str:
    assigned = re.search(r"([A-Za-z][\w-]{0,60})(?:=|: ?)$", head)
    what = "password" if re.search(r"://[^/]*:$", head) else assigned[1] if assigned else label or "token"
    return qualified_variable(server, what)
