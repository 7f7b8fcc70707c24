"""Recognise what looks like a secret, by its name or its shape, and hide it.

Every pattern is anchored at the start of a word or bounded in length, so the time is linear in the text.
They are compiled on first use, through the `re` module's cache.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

from ..gateway.token_shapes import find_tokens
from .values import Value, is_list, is_map

MASK = "(hidden)"

_Span = tuple[int, int]

_SECRET_ENDINGS = ("password", "passwd", "passphrase", "secret", "token", "apikey", "accesskey", "secretkey")
_SECRET_WORDS = re.compile(
    r"pass|pwd|pw|pat|auth|authorization|bearer|cookies?|credentials?|creds|jwt|secrets|passwords|passcode"
    r"|privatekey|authkey|appkey|sig|signature|dsn|sessionid"
)
_HARMLESS_KEY_KINDS = re.compile(r"public|pub|primary|foreign|sort|partition|cache|env|project|hot|modifier|meta")
# A later word such as these makes the name one *about* a secret: TOKEN_FILE, auth_type, passwordPrompt.
_ABOUT_A_SECRET = re.compile(
    r"(?:file|path|dir|directory|folder|env|var|variable|name|id|url|uri|endpoint|host|port|domain|type|mode|method"
    r"|provider|helper|command|cmd|limit|count|length|size|budget|ttl|timeout|expiry|expire|expiration|enabled"
    r"|required|prompt|store|storage|scope|user|username|email|format|prefix|binding|map|usage|source|through"
    r"|sock|socket|stdin|scheme|region|server|issuer|audience|callback|strategy|version)s?"
)
_NOT_A_VALUE = {
    *("", "true", "false", "null", "none", "yes", "no", "on", "off", "0", "1"),
    *("bearer", "basic", "token", "redact", "block", "warn"),
    *("allow", "ask", "deny", "always", "never", "auto", "enabled", "disabled"),
}
_WILDCARD = r"\.?\*+\)*"
"""How a permission rule ends, as in `Bash(gh auth token:*)`."""

# ${X}, ${env:X}, $${input:x}, ${{ secrets.X }}, {env:X}, {file:x}, $env:X, $X, $(command) and %X%.
_REFERENCE = (
    r"\$\{\{[^{}\n]{1,200}\}\}|\$?\$\{[^{}\n]{1,500}\}|\{(?:env|file):[^{}\n]{1,500}\}|\$\([^()\n]{1,500}\)"
    r"|(?<![A-Za-z0-9$])\$(?:env:\w+|[A-Z_][A-Z0-9_]*+(?![a-z]))|%[A-Z_][A-Z0-9_]{2,100}%"
)
_DEFAULTED = r"\$\{(\w{1,200}):-([^{}\n]{1,5000})\}"
_PRIVATE_KEY = r"(?s)-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----.*?(?:-----END [A-Z ]{0,50}-----|\Z)"
_SCHEME = r"\b([Bb]earer|Basic) +([\w.~+/=-]+)"
_USERINFO = r"://((?:\{[^{}\s]{1,200}\}|[^\s/:@\"']){0,500}+)(?::([^\s/\"']{1,1000}))?@"
_NAMED = r"(?<![\w.-])([\w.-]++)(\\?[\"']?[ \t]*+[:=][ \t]*+|[\"']?(?:[ \t]*+,\s*+|\r?\n[ \t]*+- ++)|[ \t]++)"
_QUOTED = r""""{3}(.*?)(?:"{3}|$)|'{3}(.*?)(?:'{3}|$)|"((?:[^"\\\n]|\\.)*+)|'((?:[^'\n]|'')*+)|\\"([^"\\\n]*+)"""
_LONG_WORD = r"(?<![\w+/=-])[A-Za-z0-9_+/=-]{24,}"
_PATH = r"(?:~|\.{1,2}|[A-Za-z]:)[/\\].*|(?:/[a-z_.][\w.-]*)(?:/[\w. @-]+)+/?"
_USER_FLAG = r"-[uU]|--user(?:name)?(?:=.*)?"
_NO_PASSWORD = (
    r"-.*|\d{1,5}|[\d.]*[.:][\d.:-]+(?:/(?:tcp|udp))?|python[\d.]*|@[\w.-]+/.*|(?:github|git\+\w+):.*"
    r"|[a-z][\w.-]*@(?:latest|next|\*|[\^~]\d[\w.-]*|[<>=]*\d+\.[\w.*-]+)"
)


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """Whether a variable, header, key or flag of this name is likely to hold a secret."""
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
    if words[:1] in (["no"], ["max"], ["use"], ["skip"], ["disable"], ["enable"]) or name in ("PWD", "pwd"):
        return False
    for index in reversed(range(len(words))):
        word = words[index]
        if _ABOUT_A_SECRET.fullmatch(word):
            return False
        if word.endswith(_SECRET_ENDINGS) or _SECRET_WORDS.fullmatch(word):
            return True
        if word == "key" or (word in ("keys", "tokens") and words[index - 1] in ("api", "access", "auth")):
            return not _HARMLESS_KEY_KINDS.fullmatch(words[index - 1])
    return False


def mask_text(text: str) -> str:
    """Hide the secrets in a string, or in lines of a config file in any format."""
    pieces: list[str] = []
    position = 0
    for start, end in sorted(_secret_spans(text)):
        if start > position or not pieces:
            pieces += (text[position:start], MASK)
        position = max(position, end)
    return "".join(pieces) + text[position:]


def mask_value(value: Value, name: str = "") -> Value:
    """A copy with its secrets hidden. `name` is the key that the value stands under."""
    return value if _is_checksum(name, value) else _mask(value, is_secret_name(name))


def is_secret_flag(argument: Value) -> bool:
    """Whether the argument after this one is likely to be a secret, as after `--token`."""
    return isinstance(argument, str) and re.fullmatch(r"--?[\w.-]+", argument) is not None and is_secret_name(argument)


def announcing_flags(items: Sequence[Value]) -> list[str | None]:
    """For each item of a list, the flag before it if that announces a secret."""
    users = [index for index, item in enumerate(items) if isinstance(item, str) and re.fullmatch(_USER_FLAG, item)]
    flags: list[str | None] = []
    for index, (before, item) in enumerate(pairwise([None, *items])):
        # In `npx -p PACKAGE PROGRAM -u NAME` the user is the program's, and the `-p` is not.
        has_user = bool(users) and users[0] <= index + 1
        if before == "-p" and isinstance(item, str) and _may_be_password(item, has_user=has_user):
            flags.append("--password")
        else:
            flags.append(before if is_secret_flag(before) and not str(item).startswith("--") else None)
    return flags


def _may_be_password(word: str, *, has_user: bool) -> bool:
    """`-p` also gives a port, a path, a package or a profile."""
    if re.fullmatch(_NO_PASSWORD, word) or re.fullmatch(_PATH, word):
        return False
    is_mixed = all(re.search(kind, word) for kind in ("[a-z]", "[A-Z]", "[0-9]")) and "/" not in word
    return has_user or is_mixed or re.search(r"[!#%^&*]", word) is not None


def quoted_name(name: str) -> str:
    """A key or a name for a message. A slip such as `{TOKEN=abc}` puts a value there, so odd ones are hidden."""
    plain = re.fullmatch(r"[\w@$][\w@./ -]{0,79}", name) and name.count(" ") < 4 and mask_text(name) == name
    return f"`{name}`" if plain else MASK


def _mask(value: Value, secret: bool) -> Value:
    if is_map(value):
        # A section such as `auth` holds plain settings too, so each key speaks for itself, except a bare `value`.
        pair = isinstance(label := value.get("name", value.get("key")), str) and is_secret_name(label)
        return {
            key: _mask(item, True) if key in ("value", "default") and (secret or pair) else mask_value(item, key)
            for key, item in value.items()
        }
    if is_list(value):
        return [_mask(item, secret or bool(flag)) for item, flag in zip(value, announcing_flags(value), strict=True)]
    if isinstance(value, str):
        return MASK if secret and _is_literal(value) else mask_text(value)
    return MASK if secret and type(value) is int and value > 999 else value


def _is_checksum(name: str, value: Value) -> bool:
    """Random to look at, and public, as in the TRUSTED_..._SHA256S that Codex writes into its own config."""
    is_named_so = re.search(r"(?i)(?:^|[_.-])(?:sha(?:1|256|512)|checksum)s?$", name) and not is_secret_name(name)
    return bool(is_named_so and isinstance(value, str) and re.fullmatch(r"[0-9a-fA-F, ]+", value))


def _is_literal(value: str) -> bool:
    """Whether a value under a secret name holds more than references, a switch, a wildcard or a file's path."""
    rest, references = re.subn(_REFERENCE, "", value)
    if references:
        if any(default.lower() not in _NOT_A_VALUE for _, default in re.findall(_DEFAULTED, value)):
            return True
        if re.fullmatch(r"(?:[A-Za-z-]{1,20}[ =])?[\s:;]*|/[\w./-]*", rest):
            return False
    return rest.strip().lower() not in _NOT_A_VALUE and rest != MASK and not re.fullmatch(f"{_PATH}|{_WILDCARD}", rest)


def _secret_spans(text: str) -> Iterator[_Span]:
    if len(text) < 5:
        return
    if "PRIVATE KEY" in text:
        yield from (match.span() for match in re.finditer(_PRIVATE_KEY, text))
    if ":-" in text:
        for match in re.finditer(_DEFAULTED, text):
            if is_secret_name(match[1]) and _is_literal(match[2]):
                yield match.span(2)
    if "@" in text:
        yield from _url_credentials(text)
    if "earer " in text or "Basic " in text:
        for match in re.finditer(_SCHEME, text):
            if not re.fullmatch(r"[A-Z]?[a-z]{1,14}\.?", match[2]) or match.span() == (0, len(text)):
                yield match.span(2)
    yield from (token[:2] for token in find_tokens(text, suspects=True))
    if len(text) >= 24:
        yield from _random_words(text)
    yield from _named_values(text)


def _url_credentials(text: str) -> Iterator[_Span]:
    for match in re.finditer(_USERINFO, text):
        # A lone user name may be a token, as in https://TOKEN@host.
        group = 2 if match[2] else 1
        if match[group] != "git" and _is_literal(match[group]):
            yield match.span(group)


def _named_values(text: str) -> Iterator[_Span]:
    """The values in `NAME=x`, `"name": "x"`, `name: x`, `?name=x`, `--name x` and after `--name` in a list."""
    position = 0
    for match in re.finditer(_NAMED, text):
        name, separator = match.groups()
        assigned = ":" in separator or "=" in separator
        if match.start() < position or not (assigned or name[0] == "-") or not is_secret_name(name):
            continue
        before = text[max(match.start() - 2, 0) : match.start()]
        if before == "${" or (separator == ":" and before[-1:] in ("/", "@")):
            continue  # a reference with a default, a URL's user, or an image and its tag
        start, position = _value_span(text, match.end(), separator, in_query=before[-1:] in ("?", "&"))
        value = text[start:position]
        if (assigned or not value.startswith("--")) and _is_literal(value):
            yield start, position


def _value_span(text: str, start: int, separator: str, *, in_query: bool) -> _Span:
    if quoted := re.compile(_QUOTED, re.MULTILINE).match(text, start):
        return quoted.span(quoted.lastindex or 0)
    if in_query:
        pattern = rf"(?:{_REFERENCE}|[^\s\"'&#])*+"
    elif separator.startswith(":") and separator != ":":
        # YAML values and headers run over spaces.
        pattern = rf"(?![\[{{|>](?!env:|file:))(?:{_REFERENCE}|[^\s\"',}}\]]|,(?=\S)|[ \t]++(?=[^\s#\"'}}\]]))*+"
    else:
        pattern = rf"(?![\[{{](?!env:|file:))(?:{_REFERENCE}|[^\s\"',}}\]]|,(?=\w))*+"
    bare = re.compile(pattern).match(text, start)
    return bare.span() if bare else (start, start)


def _random_words(text: str) -> Iterator[_Span]:
    for match in re.finditer(_LONG_WORD, text):
        word, start = match[0], match.start()
        before = text[max(start - 7, 0) : start]
        if before.endswith(("sha256:", "@", "#")):
            continue  # an image's digest or a pinned commit
        if len(word) >= 40 and "=" not in word.rstrip("=") and "/" in word and _is_base64(word):
            yield match.span()
            continue
        for part in re.finditer(r"[^/=]{24,}", word):
            if _is_random(part[0]):
                yield start + part.start(), start + part.end()


def _is_base64(word: str) -> bool:
    return "-" not in word and "_" not in word and _is_random(word.replace("/", ""))


def _is_random(word: str) -> bool:
    """Names are made of runs of one kind of character; random text changes kind every second or third."""
    if re.fullmatch(r"[0-9a-f]{32,}|[0-9A-F]{32,}", word):
        return len(set(word)) > 6
    if re.search(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-", word):
        return False
    runs = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+", word)
    characters = sum(map(len, runs))
    separators = len(word) - characters
    return len(runs) >= 8 and characters / len(runs) < 3.2 and separators * 8 <= len(word) and len(set(word)) > 12
