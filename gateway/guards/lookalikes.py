"""What stands where a secret would, and is none: a word, a placeholder, a well-known default."""

import re

_WORDS = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])"
_FILL_IN = r"(?i)^your|x{5}|\*{3}|\.{3}|…|example|placeholder|change_?-?me|redacted|(?<![a-z])(?:your|dummy|fake)[_-]"
_SAYS_SO = r"(?:your|my|some|the|test|sample|replace|insert|enter|put|invalid|wrong|bad|mock|not|here)"
_STOCK = (
    rf"(?:{_SAYS_SO}|p[a@4][s$5]{{2}}(?:w[o0]r?d|wd|phrase)?|pwd?|secret|token|key|api|access|auth|client|user(?:name)?"
    r"|admin|root|guest|default|demo|dev|local|app|db|new|old|top|super|very|strong|secure|foo|bar|baz|abc|xyz|qwerty"
    r"|postgres(?:ql)?|mysql|maria|mongo|redis|rabbit(?:mq)?|minio|elastic|neo4j|oracle|tiger|wordpress|testing|value"
    r"|12(?:3(?:4(?:5(?:6(?:7(?:8(?:90?)?)?)?)?)?)?)?|[\W_\d])"
)
_FEWEST_CHARACTERS = 5
_LONGEST_WORD = 15


def is_wording(text: str) -> bool:
    """As in "authentication", "resource_metadata", "accessToken" or "eu-central-1"."""
    return all(map(_is_name, re.split(r"[_./ -]", text))) and re.search("[A-Za-z]{3}", text) is not None


def _is_name(part: str) -> bool:
    """Random letters change case every second or third, and make few words with a vowel."""
    if not (part.isascii() and part.isalpha()):
        return re.fullmatch(r"|v?\d{1,4}", part) is not None
    words = re.findall(_WORDS, part)
    if len(words) == 1:
        return len(part) <= _LONGEST_WORD
    odd = sum(word.isupper() or not re.search("[AEIOUaeiouy]", word) for word in words)
    return odd <= 1 and len(part) >= 3.5 * len(words) and not re.search("[b-df-hj-np-tv-xz]{5}", part)


def is_placeholder(body: str) -> bool:
    """Whether a person wrote this in place of a token's random part."""
    if len(set(body) - set("_-.")) < _FEWEST_CHARACTERS:
        return True
    # The longer a real token is, the likelier it is to spell something by chance.
    return len(body) < 200 and (re.search(_FILL_IN, body) is not None or is_wording(body))


def is_stock_password(text: str) -> bool:
    """Such as "postgres", "password123" or "your-token-here", which every manual has."""
    if re.search(_FILL_IN, text) or len(set(text)) < 3:
        return True
    if is_wording(text) and any(re.fullmatch(_SAYS_SO, word.lower()) for word in re.findall(_WORDS, text)):
        return True
    return re.fullmatch(f"(?i)(?>{_STOCK}){{1,6}}", text) is not None


def is_one_word(text: str) -> bool:
    """Prose and code may hold it for reasons of their own."""
    return len(text) <= _LONGEST_WORD and re.fullmatch("[A-Z]?[a-z]+|[A-Z]+", text) is not None


def is_harmless_key(name: str) -> bool:
    return (
        re.search(r"(?i)(?:public|publishable|project|primary|sort|partition|cache|space|gpg)[_-]?key", name)
        is not None
    )
