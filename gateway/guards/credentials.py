"""Find credentials in text: by their shape, by where they stand, or because a server was given them."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, quote_plus

from ..token_shapes import MARKED, SHAPES, find_tokens
from . import passwords
from .lookalikes import is_one_word, is_placeholder, is_stock_password, is_wording
from .passwords import BASE64, find_passwords
from .windows import windows

SHORTEST_SECRET = 8
INJECTED, PRIVATE_KEY = "injected secret", "private key"
KINDS = {INJECTED, PRIVATE_KEY, *passwords.KINDS, *(shape.kind for shape in SHAPES), *(row[0] for row in MARKED)}
MARKER_START = "[redacted: "


class Credential(NamedTuple):
    start: int
    end: int
    kind: str


_KEY_LABEL = r"[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
# Only these stand between the lines of a key: its headers, line numbers, a search's file names, quotes, comment marks.
_GAP = (
    r"(?:(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{1,200}+|[\w./-]{1,100}?[:-]\d{1,7}[:-]|\\{1,4}[nrt]?"
    r"""|b(?=["'])|\d{1,7}(?![A-Za-z0-9+/=])|(?://|\+)(?![A-Za-z0-9+/]{1,8}\s)(?=\s|["'])|-(?!----[A-Z])|[\s:|→"'`,.>#*]){0,400}+"""
)
# One that was cut short has no end.
_KEY = (
    rf"-----BEGIN {_KEY_LABEL}{_GAP}({BASE64}{{32,}}+)(?:{_GAP}{BASE64}{{16,}}+(?![_(]))*+"
    rf"(?:(?:{_GAP}{BASE64}{{1,15}}+){{0,2}}{_GAP}-----END {_KEY_LABEL})?"
)


def find_credentials(text: str, secrets: Sequence[str]) -> list[Credential]:
    candidates = [
        (place + start, place + end, kind)
        for place, part in windows(text)
        for start, end, kind in _candidates(part, secrets)
    ]
    return joined(candidates) if candidates else []


def joined(candidates: Iterable[tuple[int, int, str]]) -> list[Credential]:
    """In order. Those that overlap are joined, so that no part of either is left."""
    findings: list[Credential] = []
    for finding in sorted(map(Credential._make, candidates), key=lambda each: (each.start, -each.end)):
        if not findings or finding.start >= findings[-1].end:
            findings.append(finding)
        elif finding.end > findings[-1].end:
            findings[-1] = findings[-1]._replace(end=finding.end)
    return findings


def redact(text: str, findings: list[Credential]) -> str:
    pieces: list[str] = []
    position = 0
    for start, end, kind in findings:
        pieces += (text[position:start], f"{MARKER_START}{kind}]")
        position = end
    return "".join(pieces) + text[position:]


def _candidates(text: str, secrets: Sequence[str]) -> Iterator[tuple[int, int, str]]:
    """Of two with one span, the earlier names the kind."""
    for token in find_tokens(text):
        if not is_placeholder(token.body):
            yield token[:3]
    if "PRIVATE KEY" in text:
        yield from ((*match.span(), PRIVATE_KEY) for match in re.finditer(_KEY, text) if not _is_sample(match))
    words, spellings = _given(tuple(secrets))
    for spelling, is_phrase in spellings:
        start = text.find(spelling)
        while start >= 0:
            end = start + len(spelling)
            if not (is_phrase and re.match(r"[\w-]", text[end : end + 1])):
                yield start, end, INJECTED
            start = text.find(spelling, end)
    for word in words:
        if word in text:
            named = rf"""(?i:pass(?:word|wd)?|pwd|secret|token|key)[\\"']{{0,4}} ?[:=\0] ?[\\"']{{0,4}}({word})\b"""
            yield from ((*match.span(1), INJECTED) for match in re.finditer(named, text))
    yield from find_passwords(text, words)


def _is_sample(key: re.Match[str]) -> bool:
    """Of whole keys only Ed25519's fit on one line, and their label names no algorithm."""
    is_one_line = len(key[1]) < 100 and re.fullmatch(rf"{_GAP}-----END .*", key.string[key.end(1) : key.end()])
    return is_placeholder(key[1]) or bool(is_one_line and not key[0].startswith("-----BEGIN PRIVATE"))


@lru_cache(maxsize=256)
def _given(secrets: tuple[str, ...]) -> tuple[frozenset[str], list[tuple[str, bool]]]:
    """The secrets that are single words, and the spellings of the others, each with whether it reads as words."""
    real = [each for each in secrets if len(each) >= SHORTEST_SECRET and not _is_default(each)]
    words = frozenset(filter(is_one_word, real))
    spellings = {spelling for secret in real if secret not in words for spelling in _spellings(secret)}
    return words, [(each, is_wording(each)) for each in spellings if len(each) >= SHORTEST_SECRET]


def _is_default(secret: str) -> bool:
    """Hiding `postgres` or `password` protects nothing, and their places would give them away."""
    return is_wording(secret) and is_stock_password(secret) and not re.search(r"[\d -]", secret)


def _spellings(secret: str) -> set[str]:
    """As it is, as JSON encoders write it (once and twice over), and as a URL holds it."""
    long_lines = [line for line in map(str.strip, secret.splitlines()) if len(line) >= 20 and " " not in line]
    escaped = {json.dumps(secret, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False)}
    escaped |= {each.replace("/", "\\/") for each in escaped} | {
        re.sub("[<>&]", lambda match: f"\\u{ord(match[0]):04x}", each) for each in escaped
    }
    data = secret.encode("utf-8", "replace")
    return {
        *(secret, secret.strip(), repr(secret)[1:-1], *long_lines, *escaped),
        *(quote(data), quote(data, safe=""), quote_plus(data)),
        *(json.dumps(each, ensure_ascii=False)[1:-1] for each in escaped),
    }
