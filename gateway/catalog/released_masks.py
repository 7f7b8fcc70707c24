"""What 0.1.0 took for credentials in a tool's definition. The digests in its locks need it unchanged."""

import re

from ..guards.passwords import BASE64

_LABEL = r"[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_KEY = (
    rf"""-----BEGIN {_LABEL}(?:(?:[\w\s+/=\\:,."'|>#*→()]++|-(?!----))*+-----END {_LABEL}"""
    rf"|(?:(?:[\s\d:|→]|\\{{1,4}}[nrt]|(?:Proc-Type|DEK-Info): [\w,-]++)*+{BASE64}{{16,}}+)++)"
)
_WORD_START = (
    r"(?:(?<![A-Za-z0-9])|(?<=\\[nrtbf])|(?<=\\u[0-9a-fA-F]{4})|(?<=%[0-9A-Fa-f]{2})|(?<=\[\dm)|(?<=[\[;]\d\dm))"
)
_TOKENS = (
    r"A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])|gh[pousr]_[A-Za-z0-9]{20,}+|github_pat_\w{22,}+|AIza[\w-]{30,}+"
    r"|sk-(?:(?:ant|proj|svcacct|admin|None)-[\w-]{20,}+|[A-Za-z0-9]{20,}+)|(?:xox[abcdeprs]|xapp-\d)-[A-Za-z0-9-]{10,}+"
    r"|hooks\.slack\.com\\*+/(?:services|workflows|triggers)(?:\\*+/\w{6,}+){3,4}|(?:ya29\.(?:[a-z]\.)?|GOCSPX-)[\w-]{20,}+"
    r"|(?<![_-])eyJ(?=[\w-]*+\.eyJ|[\w-]{0,200}?(?:hbGci|ImFsZy|YWxnI))"
    r"[\w-]{7,}+\.[\w-]*+\.[\w-]*+(?:\.[\w-]{8,}+\.[\w-]{8,}+)?"
)
_BEARER = r"(?ai)bearer(?:[ \t]++|%20)((?:[\w.~+/-]|\\{1,4}/){12,}+=*+)"
_WORD = r"(?:[A-Z]?[a-z]{2,15}+){0,4}+|[A-Z]{1,15}"
_AWS_SECRET = rf"""(?ai)secret[_ -]?access[_ -]?key[\s\\"':=>\0]{{1,12}}+({BASE64}{{40}})(?![A-Za-z0-9+/])"""


def released_spans(text: str) -> list[tuple[int, int, str]]:
    spans = [match.span() for match in re.finditer(f"(?a){_WORD_START}(?:{_TOKENS})", text)]
    spans += [match.span() for match in re.finditer(_KEY, text) if re.search(r"[A-Za-z0-9+/]{16}", match[0])]
    spans += [match.span(1) for match in re.finditer(_AWS_SECRET, text)]
    for match in re.finditer(_BEARER, text):
        token = match[1].rstrip(".")
        if not all(re.fullmatch(_WORD, word) for word in re.split(r"[_./-]", token)):
            spans.append((match.start(1), match.start(1) + len(token)))
    return [(start, end, "") for start, end in spans]
