"""The exact text of a file's change, as a unified diff with secrets masked."""

import json
import re
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from ...schema.secrets import MASK, mask_text
from ...schema.values import ABSENT, each_text, lookup, same
from ..engine.plan import FileChange, NodeChange
from .masking import hidden_fragments, mask_comment, mask_foreign_text, masked, masked_in, strings

CONTEXT_LINES = 2
_LONG_LINE = 2000
_MARGIN = 80
_WORD = r"[A-Za-z0-9]+"
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\.)|(?<=\\x..)|(?<=\\u.{4})|(?<=\\U.{8}))"
"""In a file, a word may also follow an escape."""


class _Line(NamedTuple):
    mark: str
    text: str
    above: str = ""
    """The line before it in its file, which the diff may not show."""


def unified_diff(change: FileChange) -> str:
    lines = _hunks(_lines(change.before.document.text), _lines(change.after.text if change.after else ""))
    hide = _hider(change, "\n".join(line.text for line in lines))
    return _unified(change.shown, change.before.data is not None, change.after is not None, lines, hide)


def generated_diff(change: NodeChange, old: str, new: str) -> str:
    """A line that leaves, or comes back, may be anyone's, and is held to a stricter rule than the manifest's text."""

    def hide(line: _Line) -> str:
        is_anyones = line.mark == "-" or (line.mark != "@" and change.content is None)
        return mask_comment(mask_foreign_text(line.text), line.above) if is_anyones else mask_text(line.text)

    return _unified(change.shown, bool(change.before), bool(change.after), _hunks(_lines(old), _lines(new)), hide)


def _unified(name: str, existed: bool, stays: bool, lines: list[_Line], hide: Callable[[_Line], str]) -> str:
    header = f"--- {name if existed else '/dev/null'}\n+++ {name if stays else '/dev/null'}\n"
    return header + "".join(f"{line.mark}{hide(line)}\n" for line in lines)


def _lines(text: str) -> list[str]:
    return re.split(r"\r?\n", text.removesuffix("\n").removesuffix("\r")) if text else []


def _hunks(old: list[str], new: list[str]) -> list[_Line]:
    # The matcher is quadratic at worst, so it only sees the stretch that differs.
    start = max(_common_start(old, new) - CONTEXT_LINES, 0)
    tail = max(_common_start(old[start:][::-1], new[start:][::-1]) - 2 * CONTEXT_LINES, 0)
    above_old, above_new = ["", *old][start:], ["", *new][start:]
    old, new = old[start : len(old) - tail], new[start : len(new) - tail]
    lines: list[_Line] = []
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(CONTEXT_LINES):
        (_, i, _, j, _), (_, _, k, _, m) = group[0], group[-1]
        lines.append(_Line("@", f"@ -{start + i + (k > i)},{k - i} +{start + j + (m > j)},{m - j} @@"))
        for tag, i, k, j, m in group:
            if tag == "equal":
                lines += [_Line(" ", old[n] if len(old[n]) < _LONG_LINE else "...", above_old[n]) for n in range(i, k)]
            elif k - i == m - j == 1:
                lines += map(_Line, "-+", _clipped(old[i], new[j]), (above_old[i], above_new[j]))
            else:
                lines += [_Line("-", old[n], above_old[n]) for n in range(i, k)]
                lines += [_Line("+", new[n], above_new[n]) for n in range(j, m)]
    return lines


def _common_start(left: Sequence[str], right: Sequence[str]) -> int:
    differing = (index for index, (a, b) in enumerate(zip(left, right, strict=False)) if a != b)
    return next(differing, min(len(left), len(right)))


def _clipped(old: str, new: str) -> tuple[str, str]:
    """A minified file is one line: keep what changed, cut at commas so that no value loses its name."""
    if len(old) < _LONG_LINE:
        return old, new
    same_start = _common_start(old, new)
    same_end = _common_start(old[same_start:][::-1], new[same_start:][::-1])
    start = old.rfind('",', 0, max(same_start - _MARGIN, 0)) + 1
    comma = old.find('",', len(old) - same_end + _MARGIN)
    end = 0 if comma < 0 else len(old) - comma - 1
    before, after = "..." * bool(start), "..." * bool(end)
    return before + old[start : len(old) - end] + after, before + new[start : len(new) - end] + after


def _hider(change: FileChange, shown: str) -> Callable[[_Line], str]:
    """A line alone cannot tell that it stands in `env`, so what to hide is first worked out from the values."""
    words = set(re.findall(_WORD, shown))
    ours = [text for entry in change.entries for text in strings(list(entry.ours))]
    fragments: set[str] = set()
    for document in filter(None, (change.before.document, change.after)):
        visible = each_text(document.value, lambda text: _if_visible(text, words))
        fragments.update(hidden_fragments(visible, masked(visible, (), [ours])))
        for entry in change.entries:
            value = lookup(document.value, entry.path)
            fragments.update(hidden_fragments(value, masked_in(entry, value, ())))
    choices = "|".join(map(re.escape, sorted(fragments, key=len, reverse=True))) or "(?!)"
    secrets = re.compile(f"{_WORD_START}(?:{choices})(?![A-Za-z0-9])")
    public = _public_words(change)

    def hide(line: _Line) -> str:
        if line.mark == "@":
            return line.text
        if line.mark != " " and public and public.issuperset(re.findall(_WORD, line.text)):
            return mask_text(line.text)
        return mask_comment(mask_foreign_text(secrets.sub(MASK, line.text)), line.above)

    return hide


def _public_words(change: FileChange) -> set[str]:
    """The words that the plan shows anyway. None if it hides a value, which might be made of the same words."""
    words: set[str] = set()
    for entry in change.entries:
        for field in entry.fields:
            for value in (field.before, field.after):
                if not same(value, masked_in(entry, value, field.field)):
                    return set()
                shown = [entry.path, field.field, None if value is ABSENT else value]
                words.update(re.findall(_WORD, json.dumps(shown, ensure_ascii=False, default=str)))
    return words


def _if_visible(text: str, words: set[str]) -> str:
    """A string that has no part in the diff is blanked, since masking a large file whole is slow."""
    if text.startswith("-"):  # A flag says what the next argument is.
        return text
    # In the file, the escape of a line break glues an `n` to the next word.
    found = re.findall(_WORD, text)
    return text if not found or any(word in words or f"n{word}" in words for word in found) else ""
