"""Find credentials in text: by their shape, or because a server was given them.

Each pattern starts at a fixed prefix and takes its runs possessively, so the time is linear in the text.
A pattern is compiled when its prefix is first seen.
"""

import json
import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple
from urllib.parse import quote, quote_plus

from ..token_shapes import SHAPES
from .windows import windows

SHORTEST_SECRET = 8
INJECTED = "injected secret"


class Credential(NamedTuple):
    start: int
    end: int
    kind: str


_BASE64 = r"(?:[A-Za-z0-9+/=]|\\{1,4}(?:/|u002[bB]|u003[dD]))"
_KEY_LABEL = r"[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
# A whole key may have line numbers, quotes or comment marks between its lines. One that was cut short has no end.
_KEY_BODY = (
    rf"""(?:(?:[\w\s+/=\\:,."'|>#*→()]++|-(?!----))*+-----END {_KEY_LABEL}"""
    rf"|(?:(?:[\s\d:|→]|\\{{1,4}}[nrt]|(?:Proc-Type|DEK-Info): [\w,-]++)*+{_BASE64}{{16,}}+)++)"
)
# Letters and digits that end an escape, as in `\n`, `\u003d`, `%3D` or a colour, do not join the word after them.
_ESCAPES = (r"\\[nrtbf]", r"\\u[0-9a-fA-F]{4}", r"%[0-9A-Fa-f]{2}", r"\[\dm", r"[\[;]\d\dm")
_BEARER = r"(?ai)bearer(?:[ \t]++|%20)((?:[\w.~+/-]|\\{1,4}/){12,}+=*+)"
_AWS_SECRET = rf"""(?ai)secret[_ -]?access[_ -]?key[\s\\"':=>\0]{{1,12}}+({_BASE64}{{40}})(?![A-Za-z0-9+/])"""


def find_credentials(text: str, secrets: Sequence[str]) -> list[Credential]:
    """In order. Those that overlap are joined, so that no part of either is left."""
    findings: list[Credential] = []
    candidates = [
        each._replace(start=place + each.start, end=place + each.end)
        for place, part in windows(text)
        for each in _candidates(part, secrets)
    ]
    for finding in sorted(candidates, key=lambda each: (each.start, -each.end)):
        if not findings or finding.start >= findings[-1].end:
            findings.append(finding)
        elif finding.end > findings[-1].end:
            findings[-1] = findings[-1]._replace(end=finding.end)
    return findings


def redact(text: str, findings: list[Credential]) -> str:
    pieces: list[str] = []
    position = 0
    for start, end, kind in findings:
        pieces += (text[position:start], _marker(kind, end - start))
        position = end
    return "".join(pieces) + text[position:]


def _marker(kind: str, room: int) -> str:
    """Never longer than what it replaces, so that a schema's `maxLength` still holds."""
    return next(marker for marker in (f"[redacted: {kind}]", "[redacted]", "*" * room) if len(marker) <= room)


def _candidates(text: str, secrets: Sequence[str]) -> Iterator[Credential]:
    for prefix, kind, rest, _ in SHAPES:
        if prefix in text:
            yield from (Credential(*match.span(), kind) for match in _at_word_start(prefix, rest).finditer(text))
    if "PRIVATE KEY" in text:
        for match in re.finditer(f"-----BEGIN {_KEY_LABEL}{_KEY_BODY}", text):
            if re.search(r"[A-Za-z0-9+/]{16}", match[0]):
                yield Credential(*match.span(), "private key")
    lowered = text.lower()
    if "bearer" in lowered:
        for match in re.finditer(_BEARER, text):
            if not _is_wording(token := match[1].rstrip(".")):
                yield Credential(match.start(1), match.start(1) + len(token), "bearer token")
    if "secret" in lowered and "access" in lowered:
        yield from (Credential(*match.span(1), "AWS secret key") for match in re.finditer(_AWS_SECRET, text))
    for spelling in _spellings(tuple(secrets)) if secrets else ():
        start = text.find(spelling)
        while start >= 0:
            yield Credential(start, start + len(spelling), INJECTED)
            start = text.find(spelling, start + len(spelling))


@cache
def _at_word_start(prefix: str, rest: str) -> re.Pattern[str]:
    """The prefix comes before the look behind it, since `re` finds a leading literal far faster."""
    literal = re.escape(prefix)
    after_escape = "|".join(f"(?<={escape}{literal})" for escape in _ESCAPES)
    return re.compile(f"{literal}(?:(?<![A-Za-z0-9]{literal})|{after_escape}){rest}", re.ASCII)


def _is_wording(token: str) -> bool:
    """As in "Bearer authentication" or "Bearer YOUR_ACCESS_TOKEN"."""
    return all(re.fullmatch(r"(?:[A-Z]?[a-z]{2,15}+){0,4}+|[A-Z]{1,15}", word) for word in re.split(r"[_./-]", token))


@lru_cache(maxsize=256)
def _spellings(secrets: tuple[str, ...]) -> tuple[str, ...]:
    """Each value as it is, as JSON encoders write it (once and twice over), and as a URL holds it."""
    spellings: set[str] = set()
    for secret in secrets:
        long_lines = [line for line in map(str.strip, secret.splitlines()) if len(line) >= 20 and " " not in line]
        escaped = {json.dumps(secret, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False)}
        escaped |= {each.replace("/", "\\/") for each in escaped} | {
            re.sub("[<>&]", lambda match: f"\\u{ord(match[0]):04x}", each) for each in escaped
        }
        data = secret.encode("utf-8", "replace")
        if len(secret) >= SHORTEST_SECRET:
            spellings |= {secret, secret.strip(), repr(secret)[1:-1], *long_lines, *escaped}
            spellings |= {quote(data), quote(data, safe=""), quote_plus(data)}
            spellings |= {json.dumps(each, ensure_ascii=False)[1:-1] for each in escaped}
    return tuple(each for each in spellings if len(each) >= SHORTEST_SECRET)
