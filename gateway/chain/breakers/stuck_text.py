"""The text detector: whether a tool's result says anything that its previous result did not."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import unquote

from ...core.tools import compact
from .call_history import Answer, Attempt
from .effects import acts, checks

MAX_TEXT = 32_000
"""A longer result is compared only for equality, which bounds both time and memory."""
MAX_ARGUMENTS = 4_000
_LONG_TEXT = 400
_SEEN_SHARE = 0.8
_SIMILAR_ARGUMENTS = 0.3
_PROBES, _PROBE_LENGTH = 16, 12
_LONGEST_ECHO = 300
_WORDS_OF_A_NAME = 5

_CJK = "\u3040-\u30ff\u3400-\u9fff"
_WORD = rf"[^\W_{_CJK}]+|[{_CJK}]"
"""Its wide ranges are slow to compile, and most calls never need it."""
_DURATION = r"\d{1,9}(?:\.\d{1,9})?\ ?(?:[mnµ]?s|secs?|(?:milli)?seconds?|毫?秒)"
_VOLATILE = re.compile(
    rf"""\b(?:
      (?P<state>(?:commit|head|sha|rev|digest|hash|etag|eta|modified|mtime)\w{{0,9}}["':=\ ]{{1,4}}[\w:.-]{{1,80}})
    | \d{{4}}[-/]\d\d[-/]\d\d[t\ ]\d\d:\d\d(?::\d\d(?:[.,]\d{{1,9}})?)?z?
    | (?P<clock>\d\d?:\d\d:\d\d)(?:[.,]\d{{1,9}})?
    | (?P<id>[0-9a-f]{{8}}(?:-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}} | (?=[0-9]{{0,63}}[a-f])[0-9a-f]{{16,64}})
    | 0x[0-9a-f]{{6,16}} | 1[6-9]\d{{8}}(?:\d{{3}}|\.\d{{1,9}})?
    | (?:pid|(?:request|req|trace|correlation|span|ray|incident|error)[-_\ ]?id)["':=\ ]{{1,4}}[\w-]{{1,64}}
    | (?P<time>{_DURATION}
      | (?:elapsed|duration|took|latency)\w{{0,8}}["':=\ ]{{1,4}}\d{{1,9}}(?:\.\d{{1,9}})?(?:\ ?m?s)?)
    )(?!\w)""",
    re.VERBOSE | re.ASCII,
)
_TRACE = re.compile(r"\b(?:trace|ref|reference|request|req)[\"':=#_ -]{1,4}(?=[a-z-]{0,63}\d)[\w-]{4,64}")
_JITTER = 0.02
"""Seconds by which a time may fall and mean nothing."""
_CLEAN = re.compile(
    r"(?<![\w.])(?:no|0|zero|without) (?:\w{1,20} ){0,2}"
    r"(?:error|issue|problem|warning|violation|offen[sc]e|finding|diagnostic|vulnerabilit|failure|conflict)"
    r"|(?<!not )\b(?:passed|passing)\b|nothing to commit|^\W*(?:clean|valid|pass)\W*$"
    r'|"(?:errors|issues|problems|diagnostics|violations)": ?(?:\[\]|0\b)|"valid": ?true|[无有]错误'
)
_UNCLEAN = re.compile(r"\b[1-9]\d{0,8} (?:fail|error|problem|issue|warning)|(?<!\b0 )\bfailed\b")
_OPENS_AS_FAILURE = re.compile(
    r"\W{0,8}(?:\w{0,40}(?:error|exception)\s?[:(\]]|(?:error|failed|fatal|traceback|unable to|cannot|could not)\b"
    r"|错误|失败|异常|无法)"
)
_FAILURE_FIELD = re.compile(
    r'"(?:errors?|error_?message)":\s{0,9}(?:"[^"]|\{\s{0,20}"|\[\s{0,20}["{]|true)'
    r'|"(?:success|ok)":\s?false|"(?:status|result)":\s?"(?:error|fail)'
)
_FAILURE_PHRASE = re.compile(
    r"\b(?:(?<!no )(?<!without )error\b|(?<!\b0 )failed|invalid|not found|no such|timed out|denied|refused|forbidden"
    r"|unauthori[sz]ed|unavailable|does not exist|rate limit|too many requests"
    r"|no (?!error|issue|problem|warning|vulnerab)(?:\w{1,20} ){1,2}found"
    r"|no (?:results|matches))|(?<![无有])错误|失败|超时|无法|不存在|未找到|找不到|没有找到|无效|拒绝|权限不足"
)
_ACKNOWLEDGEMENT = re.compile(
    r"\b(?:success(?:fully)?|added|created|updated|saved|wrote|written|appended|inserted|deleted|sent)\b|成功|已[添创保更写删发]"
    r'|^\W*(?:ok|done)\b|"ok": ?true|"status": ?"ok"'
)
_POSITION = re.compile(
    r'"\w{0,30}(?:page|offset|cursor|start|skip|after|before|token|line)\w{0,30}": ("[^"]{0,500}"|\d+)', re.IGNORECASE
)
_TALLY = re.compile(r"\b\d{1,9} (?:fail|error|pass|problem|warning)|\bfail(?:ed)?\b|失败")
_VALUE = re.compile(r'"((?:[^"\\]|\\.)*+)("?:?)|([\d.]+)')


@dataclass(slots=True)
class Sample:
    """What is kept of a call and its result."""

    tool: str
    call: bytes
    arguments: str
    program: object
    """The arguments as values, if they are short."""
    text: str
    is_whole: bool
    is_error: bool
    attachments: bytes
    fingerprint: bytes

    @classmethod
    def of(cls, attempt: Attempt, answer: Answer) -> "Sample":
        parts = answer.texts
        is_whole = sum(map(len, parts)) <= MAX_TEXT and answer.structured_size <= MAX_TEXT
        if 0 < answer.structured_size <= MAX_TEXT:
            parts = [*parts, compact(answer.structured)]
        text = "\n".join(parts) if is_whole else (parts[0][:MAX_TEXT] if parts else "")
        written = attempt.written[:MAX_ARGUMENTS]
        call = attempt.tool, attempt.call, written, attempt.arguments if written == attempt.written else None
        return cls(*call, text, is_whole, answer.is_error, answer.attachments, answer.fingerprint)


def is_stuck(old: Sample, new: Sample) -> bool:
    """The cheap tests come first, since nearly every result is progress."""
    return _is_alike(old, new) and not is_clean(new) and not _is_quicker(old, new)


def is_clean(sample: Sample) -> bool:
    """A check that found nothing wrong, which is good news however often it comes."""
    if sample.is_error:
        return False
    ends = f"{sample.text[:_LONG_TEXT]}\n{sample.text[_LONG_TEXT:][-_LONG_TEXT:]}".lower()
    if _UNCLEAN.search(ends) or _OPENS_AS_FAILURE.match(ends):
        return False
    return bool(_CLEAN.search(ends)) or (not re.search(_WORD, ends) and checks(sample.tool, sample.program))


def is_receipt(sample: Sample) -> bool:
    """It only confirms an action, and would read the same for any other."""
    is_confirmed = _ACKNOWLEDGEMENT.search(sample.text[:80].lower().partition("\n")[0])
    return bool(is_confirmed or acts(sample.tool, sample.program)) and not _is_failure(sample)


def _is_alike(old: Sample, new: Sample) -> bool:
    if old.fingerprint == new.fingerprint:
        if old.call == new.call or _is_failure(new):
            return True
        return len(new.text) >= _LONG_TEXT and not is_receipt(new) and _have_similar_arguments(old, new)
    if not (old.is_whole and new.is_whole) or old.attachments != new.attachments or old.is_error != new.is_error:
        return False
    if not _may_overlap(old.text, new.text):
        return False
    has_failed = _is_failure(new)
    if old.call == new.call:
        # The same question: any real change in the answer, however small, is news.
        # An answer that is nothing but a time, as from a clock, has changed as well.
        steady = _steady(new.text, has_failed)
        return steady == _steady(old.text, has_failed) and re.search(_WORD, steady) is not None
    if has_failed:
        return _is_failure(old) and _differ_only_by_echoes(old, new)
    return len(new.text) >= _LONG_TEXT and _is_rehash(old, new)


def without_noise(text: str) -> str:
    """Without the times and ids that differ on every run. A long text is left as it is."""
    return _steady(text, has_failed=False) if len(text) <= MAX_TEXT else text


def _steady(text: str, has_failed: bool) -> str:
    """A bare id is a trace in a failure, and elsewhere the answer itself, such as a commit."""
    steady = _VOLATILE.sub(lambda m: m[0] if m["state"] or (m["id"] and not has_failed) else "#", text.lower())
    return _TRACE.sub("#", steady) if has_failed else steady


def _is_quicker(old: Sample, new: Sample) -> bool:
    """A countdown, or work that got faster. How long a failure took counts only if that halved."""
    if old.fingerprint == new.fingerprint:
        return False
    share = 0.5 if _is_failure(new) else 1
    pairs = zip(_seconds(old.text), _seconds(new.text), strict=False)
    return any(after <= before * share and before - after >= _JITTER for before, after in pairs)


def _seconds(text: str) -> Iterator[float]:
    for match in _VOLATILE.finditer(text.lower()):
        if clock := match["clock"]:
            yield sum(int(part) * unit for part, unit in zip(clock.split(":"), (3600, 60, 1), strict=True))
        elif (time := match["time"]) and (number := re.search(r"(?<!\w)[\d.]+", time)):
            is_small = re.search("[mnµ]s|milli|毫", time)
            yield float(number[0]) / (1000 if is_small else 1)


def _may_overlap(old: str, new: str) -> bool:
    """A few substring searches spare most long results the work of being split into words."""
    if len(new) < 2 * _LONG_TEXT:
        return len(old) < 8 * _LONG_TEXT
    starts = range(0, len(new), len(new) // _PROBES)
    return sum(new[start : start + _PROBE_LENGTH] in old for start in starts) >= _PROBES // 2


def _is_failure(sample: Sample) -> bool:
    """Many servers do not set `isError`. A long text that merely mentions an error is not one."""
    if sample.is_error:
        return True
    head = sample.text[:_LONG_TEXT].lower()
    if _OPENS_AS_FAILURE.match(head):
        return True
    if head.lstrip().startswith(("{", "[{", "[\n")) and _FAILURE_FIELD.search(head):
        return True
    line = head.lstrip().partition("\n")[0]
    if len(line) > _LONGEST_ECHO or not (phrase := _FAILURE_PHRASE.search(line)):
        return False
    # In `Heading "Invalid input" added`, the phrase is the caller's own.
    is_key = line.startswith('":', phrase.end())
    return not is_key and phrase[0] not in sample.arguments.lower()


def _differ_only_by_echoes(old: Sample, new: Sample) -> bool:
    if _TALLY.findall(old.text.lower()) != _TALLY.findall(new.text.lower()):
        return False
    before, after = (Counter(re.findall(_WORD, _steady(unquote(each.text), True))) for each in (old, new))
    return (before - after).keys() <= _echoes(old) and (after - before).keys() <= _echoes(new)


def _echoes(sample: Sample) -> set[str]:
    """The words of argument values that are a name, or that the result quotes whole.

    A program or a query would explain away any error, though one that names another part of it is another error.
    """
    values = (text or number for text, end, number in _VALUE.findall(sample.arguments) if end != '":')
    short = (value for value in values if len(value) <= _LONGEST_ECHO and "\\n" not in value)
    said = unquote(sample.text).replace("+", " ")
    echoed = (value for value in short if value.count(" ") < _WORDS_OF_A_NAME or value in said)
    return set(re.findall(_WORD, unquote(" ".join(echoed)).lower()))


def _is_rehash(old: Sample, new: Sample) -> bool:
    """A reworded request that brought back nearly the same long text."""
    if is_receipt(new) or _POSITION.findall(old.arguments) != _POSITION.findall(new.arguments):
        return False
    if not _have_similar_arguments(old, new):
        return False
    before, after = _steady(old.text, False), _steady(new.text, False)
    if _TALLY.findall(before) != _TALLY.findall(after):
        return False
    seen, shingles = _shingles(before), _shingles(after)
    # Measured against the larger, since narrowing a result down is progress too.
    return bool(shingles) and len(seen & shingles) >= _SEEN_SHARE * max(len(seen), len(shingles))


def _have_similar_arguments(old: Sample, new: Sample) -> bool:
    before, after = (set(re.findall(_WORD, each.arguments.lower())) for each in (old, new))
    return len(before & after) >= _SIMILAR_ARGUMENTS * min(len(before), len(after))


def _shingles(text: str) -> set[tuple[str, ...]]:
    words = re.findall(_WORD, text)
    return set(zip(words, words[1:], words[2:], words[3:], strict=False))
