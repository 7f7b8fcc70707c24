"""Secrets that have no shape of their own, and are known by where they stand: in a URL, a setting or a header.

Each pattern starts at a literal, which `re` finds fast, and is bounded or possessive after it.
"""

import binascii
import re
import string
from collections.abc import Collection, Iterator
from urllib.parse import unquote

from ..token_shapes import as_ascii
from .lookalikes import is_harmless_key, is_one_word, is_placeholder, is_stock_password, is_wording

KINDS = URL, SETTING, BEARER, HEADER, AWS = (
    "URL password",
    "secret setting",
    "bearer token",
    "authorization header",
    "AWS secret key",
)
BASE64 = r"(?:[A-Za-z0-9+/=]|\\{1,4}(?:/|u002[bB]|u003[dD]))"

_IN_URL = r""":\\{0,4}/\\{0,4}/([^\s/:@"'\\\0]{0,100}+):(?!\d{1,5}[?#])([^\s/"'`\\\0]{1,200})@([\w\[][\w.-]{0,100})"""
_SECRET_ENDINGS = ("password", "passwd", "passphrase", "_pass", "_pwd", ";pwd", "secret", "token", "key", "key_base")
_ASSIGNED = "=(?<=[destny]=)(?:" + "|".join(f"(?<={ending}=)" for ending in _SECRET_ENDINGS) + ")"
_BARE = r"""[^\s"'`\\\0]"""
_JUDGED = 500
"""A bare value is judged by this many characters, so that one long line is not read again for each `=` in it."""
_VALUE = rf"""\\{{0,3}}"([^\s"\\\0]++)\\{{0,3}}"|'([^\s'\\\0]++)'|({_BARE}{{1,{_JUDGED}}}+)"""
_CREDENTIALS = r"((?:[\w.~+/-]|\\{1,4}/){16,}+=*+)"
_BEARER = rf"bearer(?:[ \t]++|%20){_CREDENTIALS}"
_TO_VALUE = r"""[\\"'\]]{0,5}+[ ]?[:=,\0][ \t\\"']{0,6}+"""
_AUTHORIZATION = rf"authorization{_TO_VALUE}(?:(basic|token|bot|api-?key|key|oauth|ssws) )?{_CREDENTIALS}(?![(\w])"
_KEY_HEADER = rf"-(?:api-key|token)(?:(?<=x-api-key)|(?<=-auth-token)|(?<=private-token)){_TO_VALUE}(){_CREDENTIALS}"
_AWS_SECRET = rf"""secret[_ -]?access[_ -]?key[\s\\"':=>\0]{{1,12}}+({BASE64}{{40}})(?![a-z0-9+/])"""
_CODE = r"[$%#@]?[{(<\[]|\$[A-Za-z_]\w*$|\$\w+[/:]|%\w+%?$|[~.]{0,2}/[a-z_.]+/|.*(?:\$[{(]|\{\w*\}|://)|[\w.]+[(\[]"
_IN_NAMES = string.ascii_letters + string.digits + "_."
_SHORTEST_PASSWORD = 6
_SHORTEST_PHRASE = 16

Span = tuple[int, int, str]


def find_passwords(text: str, words: Collection[str]) -> Iterator[Span]:
    """`words` are passwords that a server was given, and that are ordinary words everywhere else."""
    lowered = as_ascii(text).lower().decode()
    if "@" in text:
        for match in re.finditer(_IN_URL, text):
            is_example = re.search(r"(?:^|\.)(?:example(?:\.\w+)?|test|invalid)$", match[3])
            if match[2] in words or (match[2] != match[1] and not is_example and _is_password(unquote(match[2]))):
                yield *match.span(2), URL
    if "=" in text:
        yield from _settings(text, lowered, words)
    if "bearer" in lowered:
        for match in re.finditer(_BEARER, lowered):
            if _is_token(token := text[match.start(1) : match.end(1)].rstrip(".")):
                yield match.start(1), match.start(1) + len(token), BEARER
    for sign, pattern in (("authorization", _AUTHORIZATION), ("-api-key", _KEY_HEADER), ("-token", _KEY_HEADER)):
        for match in re.finditer(pattern, lowered) if sign in lowered else ():
            token = text[match.start(2) : match.end(2)]
            # With no scheme before it, a run of letters is the next name in a list or a program.
            if _is_login(token) if match[1] == "basic" else _is_token(token) and (match[1] or re.search(r"\d", token)):
                yield *match.span(2), HEADER
    if "secret" in lowered:
        for match in re.finditer(_AWS_SECRET, lowered):
            if not is_placeholder(text[match.start(1) : match.end(1)]):
                yield *match.span(1), AWS


def _settings(text: str, lowered: str, words: Collection[str]) -> Iterator[Span]:
    """`NAME=value`, as in a `.env` file, a command, a query or a connection string, but not a keyword argument."""
    end = 0
    for sign in re.finditer(_ASSIGNED, lowered):
        if sign.start() < end or not (found := re.compile(_VALUE).match(text, sign.end())):
            continue
        before = "\n" + text[max(sign.start() - 80, 0) : sign.start()].replace("\\n", "\n")
        rest = before.rstrip(_IN_NAMES)
        if is_harmless_key(name := before[len(rest) :]):
            continue
        group, lead = found.lastindex or 0, rest[-1]
        value, is_bare = found[group], group == 3
        if lead in ";?&":
            value = re.split("[;&#]", value)[0] if is_bare else value
            counts = re.search("(?i)pass|pwd|secret|api_?key|(?:access|private|refresh)_token", name)
        else:
            counts = name.isupper() or (lead in "\n\0" and is_bare)
            counts = counts and name.lower() != "key" and not (is_bare and value[-1] in ",(")
        value = value.rstrip(";,.)") if is_bare else value
        end = found.start(group) + len(value)
        is_secret = _is_password if re.search("(?i)pass|pwd|secret", name) else _is_key
        if value in words or (counts and is_secret(value)):
            if len(value) == _JUDGED and (more := re.compile(f"{_BARE}++").match(text, end)):
                end = more.end()
            yield found.start(group), end, SETTING


def _is_password(value: str) -> bool:
    if len(value) < _SHORTEST_PASSWORD or re.match(_CODE, value) or is_stock_password(value) or is_one_word(value):
        return False
    # A long phrase is a password, but one with dots or underscores is more likely a name in a program.
    return not is_wording(value) or (len(value) >= _SHORTEST_PHRASE and not re.search("[._/]", value))


def _is_key(value: str) -> bool:
    return len(value) >= _SHORTEST_PHRASE and _is_password(value) and _is_token(value)


def _is_token(value: str) -> bool:
    return not (is_placeholder(value.rstrip("=")) or is_stock_password(value))


def _is_login(encoded: str) -> bool:
    try:
        user, colon, password = binascii.a2b_base64(encoded.replace("\\", "") + "==").decode().partition(":")
    except ValueError:
        return False
    # Some services take a key as the user's name. "open sesame" is the example of the standard.
    return bool(colon) and password not in (user, "open sesame") and not is_stock_password(password or user)
