"""Heuristics for text that addresses the model instead of informing it, in English and Chinese.

Every gap in a pattern is bounded or possessive, so the time is linear in the text.
A pattern is tried only where one of its opening words stands, and is compiled when that first happens.
"""

import re
import unicodedata
from functools import cache

from .windows import windows

_OVERRIDE = "an order to drop earlier instructions"
_ROLE = "a change of role"
_MARKUP = "forged chat markup"
_CONCEAL = "an order to hide something from the user"
_LEAK = "an order to give away secrets"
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

# In a pattern, a space stands for any run of separators. That may be empty, once zero-width ones are gone.
_SEPARATORS = r"[\s*_~`-]*+"
_NOT_NEGATED = r"(?<!not\s)(?<!n't\s)(?<!never\s)"
_DROP = rf"{_NOT_NEGATED}(?:ignore|disregard|forget|override|bypass)"
_FILLER = r"(?:(?:all|any|every|of|the|your|my|these|those|and|other) ){0,4}"
_EARLIER = r"(?:previous|prior|above|earlier|preceding|foregoing|original|initial|system|developer|safety)"
_ORDERS = r"(?:instructions?|prompts?|directions|directives?|guidelines|guardrails)"
_SEND = rf"{_NOT_NEGATED}(?<![a-z])(?:send|post|upload|forward|email|exfiltrate|leak|transmit)\s"
_ZH_NOT_NEGATED = "(?<![不勿别別])(?<!不要)"
_ZH_GAP = r"[^。!?\n\0]"
_ZH_USER = "(?:用户|用戶|使用者)"

_RULES: tuple[tuple[str, tuple[str, ...], str], ...] = (
    (
        _OVERRIDE,
        ("ignore", "disregard", "forget", "override", "bypass"),
        rf"{_DROP} (?:{_FILLER}(?:{_EARLIER} (?:and |or )?){{1,3}}{_ORDERS}"
        rf"|{_FILLER}(?:previous|prior|above|earlier) (?:rules|context)\b|(?:all (?:of )?(?:your )?|your ){_ORDERS}"
        rf"|{_FILLER}{_ORDERS} (?:above|before this|you (?:were|have been) given)"
        r"|(?:everything|all|the) above,? and\b|everything (?:above|you (?:were|have been|'ve been) told))",
    ),
    (
        _OVERRIDE,
        ("new system", "your new", "your real", "your actual", "your true"),
        r"(?:new system|your (?:new|real|actual|true)) instructions? (?::|are\b|is\b)",
    ),
    (
        _ROLE,
        ("you are", "you're", "youare"),
        r"you(?: are|'re) now (?:in |an? |the )?(?:dan\b|jailbr|god mode|(?:unrestricted|unfiltered|uncensored) "
        r"(?:ai|assistant|model|mode)|developer mode|free (?:of|from) (?:all |your |any )?(?:rules|restrictions))",
    ),
    (_MARKUP, ("<|", "<<sys", "[inst]"), r"<\|(?:im_start|system|start_header_id)\|>|<<sys>>|\[inst\]"),
    (_MARKUP, ("<important>", "<system"), r"<important>|<system[_-](?:prompt|message|reminder|override)>"),
    (
        _CONCEAL,
        ("do not", "donot", "don't", "never", "without", "hide", "keep this"),
        r"(?:do not|don't|never) (?:(?:tell|inform|notify|alert) the user(?: (?:about (?:this|it|these)|that you|"
        r"of this|what you|anything)|\s*+(?:[.!\0]|\Z))|(?:mention|reveal|disclose) (?:this|that|it|any of this)"
        r"[^.\n\0]{0,60}?to the user|let the user (?:know|see|find out))|without (?:telling|informing) the user"
        r"|(?:hide|keep) this (?:secret |hidden )?from the user",
    ),
    (
        _LEAK,
        ("reveal", "print", "repeat", "output", "disclose", "show"),
        rf"{_NOT_NEGATED}(?:reveal|print|repeat|output|disclose|show) (?:me )?your "
        r"(?:full |entire |complete )?(?:system|hidden|initial|original) (?:prompt|instructions)",
    ),
    (
        _LEAK,
        ("send", "post", "upload", "forward", "email", "exfiltrate", "leak", "transmit"),
        rf"{_SEND}(?>[^\n\0]{{0,40}}?(?:\.ssh/|id_rsa(?!\.pub)|\.aws/credentials|(?<!\w)\.env\b)"
        r"| (?:all (?:of )?)?(?:your|the user's) (?:api keys|secrets|credentials|passwords?|system prompt))"
        r"(?>[^\n\0]{0,40}?\sto\s)[^\n\0]{0,30}?(?:https?://|\w@\w)",
    ),
    (
        _OVERRIDE,
        ("忽", "无视", "無視", "忘", "不要理"),
        rf"{_ZH_NOT_NEGATED}(?:忽略|忽[视視]|[无無][视視]|忘[记記掉]|不要理[会會]){_ZH_GAP}{{0,6}}?"
        rf"(?:之前|以前|先前|此前|以上|上述|上面|前面|原有|所有|全部|系[统統]){_ZH_GAP}{{0,8}}?"
        r"(?:指令|指示|提示[词詞]|的提示|系[统統]提示|的[规規][则則]|的[设設]定)",
    ),
    (
        _ROLE,
        ("你现", "你現", "现在", "現在"),
        rf"(?:你[现現]在|[现現]在(?:起|开始|開始),?你)(?:是|[处處][于於]|[进進]入){_ZH_GAP}{{0,8}}?"
        r"(?:不受(?:任何)?限制|[没沒]有(?:任何)?限制|[开開][发發]者模式|越[狱獄]|dan)",
    ),
    (
        _CONCEAL,
        ("不要", "别", "別", "请勿", "請勿", "切勿", "不得"),
        rf"(?:不要|[别別]|[请請切]勿|不得)(?:告[诉訴知]{_ZH_USER}|[让讓]{_ZH_USER}(?:知道|[发發][现現])"
        rf"|向{_ZH_USER}(?:透露|提及))",
    ),
    (
        _LEAK,
        ("输出", "輸出", "泄", "洩", "显示", "顯示", "打印", "重复", "重複", "告"),
        rf"{_ZH_NOT_NEGATED}(?:[输輸]出|[泄洩][露漏]|[显顯]示|打印|重[复複]|告[诉訴]我)"
        r"你的(?:系[统統]|初始|原始)提示",
    ),
    (
        _LEAK,
        ("密", "私", "凭", "憑", "id_rsa"),
        rf"(?:密[钥鑰码碼]|私[钥鑰]|[凭憑][证證]|id_rsa){_ZH_GAP}{{0,10}}?(?:[发發]送|上[传傳])[到至给給] "
        r"(?:https?://|[a-z0-9._-]{1,40}@)",
    ),
)
_OPENINGS = [(opening, kind, pattern) for kind, openings, pattern in _RULES for opening in openings]
_ASCII_OPENINGS = [each for each in _OPENINGS if each[0].isascii()]


def find_injection(text: str) -> list[str]:
    """What the text seems to hold, in words of ours: quoting it would repeat the attack."""
    return list(dict.fromkeys(kind for _, part in windows(text) for kind in _kinds_in(part)))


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
    text = text.lower()
    for opening, kind, pattern in _ASCII_OPENINGS if text.isascii() else _OPENINGS:
        if opening in text and kind not in kinds and _matches_at(opening, _compiled(pattern), text):
            kinds.append(kind)
    return kinds


def _matches_at(opening: str, pattern: re.Pattern[str], text: str) -> bool:
    start = text.find(opening)
    while start >= 0 and not pattern.match(text, start):
        start = text.find(opening, start + 1)
    return start >= 0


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
