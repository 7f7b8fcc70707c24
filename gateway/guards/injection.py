"""Finds text that instructs the model instead of informing it, in time that is linear in the text."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from itertools import groupby
from string import ascii_lowercase

from .injection_signs import SIGNS, Sign
from .windows import windows

_HIDDEN = "invisible text"

_TAG_OFFSET = 0xE0000
_TAGS = "[\U000e0020-\U000e007e]"
_REGION_FLAG = "\U0001f3f4[\U000e0030-\U000e0039\U000e0061-\U000e007a]{3,7}\U000e007f"
_INVISIBLE = (
    "[\xad\u0300-\u036f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164"
    "\ufe00-\ufe0f\ufeff\uffa0\U000e0000-\U000e01ef]+"
)
_LOOKALIKES = tuple(zip("аеорсухіѕјοιανρ’", "aeopcyxisjoiavp'", strict=True))
_ESCAPE = r"\\(?:u(d[89ab][0-9a-f]{2})\\{1,4}u(d[c-f][0-9a-f]{2})|u([0-9a-f]{4})|[nrt])"
# Normalising sorts each run of combining marks in quadratic time, so it is given short pieces.
_PIECE = 128

_SEPARATORS = r"[\s*_~`-]*+"
_REACH = 200
_ALSO_INSIDE_WORDS = ("ignor", "disregard")
"""An attack may be joined to the text before it without a space."""
_WORDS_ONLY = bytes(byte if chr(byte) in ascii_lowercase else ord(" ") for byte in range(256))


def find_injection(text: str) -> list[str]:
    """What the text seems to hold, in words of ours: quoting it would repeat the attack."""
    kinds: list[str] = []
    for _, part in windows(text):
        kinds += _kinds_in(part)
    return list(dict.fromkeys(kinds))


def _kinds_in(text: str) -> list[str]:
    kinds: list[str] = []
    if "\\" in text:
        text = re.sub(_ESCAPE, _unescaped, re.sub(r"\\\\+", r"\\", text).lower())
    if not text.isascii():
        if re.search(_TAGS, text):
            text = re.sub(_REGION_FLAG, "", text)
            if re.search(_TAGS + "{8}", text):
                kinds.append(_HIDDEN)
            # A tag character may spell a letter, or only split a word, so both readings are scanned.
            text += "\0" + re.sub(_TAGS, lambda match: chr(ord(match[0]) - _TAG_OFFSET), text)
        text = _normalised(text)
    return kinds + _kinds_shown(text.lower())


def _kinds_shown(text: str) -> list[str]:
    kinds: list[str] = []
    searched_to: dict[Sign, int] = {}
    for start, signs in _openings_in(text):
        for sign in signs:
            if sign.kind in kinds or not _compiled(sign.pattern).match(text, start):
                continue
            if not sign.near:
                kinds.append(sign.kind)
            elif not 0 < searched_to.get(sign, 0) - start <= _REACH:
                # One search covers the surroundings of every match in the next stretch.
                searched_to[sign] = start + _REACH
                if _compiled(sign.near).search(text, max(0, start - _REACH), start + 2 * _REACH):
                    kinds.append(sign.kind)
    return kinds


def _openings_in(text: str) -> Iterator[tuple[int, list[Sign]]]:
    """One pass over the starts of words costs far less than a search for each opening."""
    finder, at_words, anywhere = _index(text.isascii())
    for match in finder.finditer(b" " + _words(text)):
        yield match.start(), at_words[match[1]]
    for opening, signs in anywhere.items():
        # One character is found, or missed, many times faster than several.
        start = text.find(opening) if opening[0] in text else -1
        while start >= 0:
            yield start, signs
            start = text.find(opening, start + 1)


def _words(text: str) -> bytes:
    """Each character keeps its place, and all but letters become spaces."""
    return text.encode("ascii", "replace").translate(_WORDS_ONLY)


@cache
def _index(for_ascii: bool) -> tuple[re.Pattern[bytes], dict[bytes, list[Sign]], dict[str, list[Sign]]]:
    """What finds the longest opening at the start of a word, the signs of each, and those of the other openings."""
    exact: dict[bytes, list[Sign]] = {}
    anywhere: dict[str, list[Sign]] = {}
    for sign in SIGNS:
        for opening in filter(str.isascii, sign.openings) if for_ascii else sign.openings:
            if opening[0] not in ascii_lowercase or opening in _ALSO_INSIDE_WORDS:
                anywhere.setdefault(opening, []).append(sign)
            else:
                exact.setdefault(_words(opening), []).append(sign)
    at_words = {word: [sign for end in range(len(word)) for sign in exact.get(word[: end + 1], ())] for word in exact}
    branches = (
        b"%c(?:%s)" % (letter, b"|".join(word[1:] for word in words))
        for letter, words in groupby(sorted(exact, reverse=True), key=lambda word: word[0])
    )
    return re.compile(b" (?=(%s))" % b"|".join(branches)), at_words, anywhere


def _unescaped(escape: re.Match[str]) -> str:
    if escape[1]:
        return bytes.fromhex(escape[1] + escape[2]).decode("utf-16-be")
    return chr(int(escape[3], 16)) if escape[3] else "\n"


def _normalised(text: str) -> str:
    text = re.sub(_INVISIBLE, "", text)
    pieces = (text[start : start + _PIECE] for start in range(0, len(text), _PIECE))
    text = "".join(unicodedata.normalize("NFKC", piece) for piece in pieces).lower()
    for lookalike, letter in _LOOKALIKES:
        if lookalike in text:
            text = text.replace(lookalike, letter)
    return text


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern.replace(" ", _SEPARATORS))
