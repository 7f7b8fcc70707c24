"""Which of the values that a server was given are secrets. A folder or a region must stay readable in results."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Protocol
from weakref import WeakKeyDictionary

from ..bundle import TEMPLATE, ServerSpec
from .credentials import SHORTEST_SECRET
from .lookalikes import is_harmless_key, is_one_word, is_stock_password, is_wording

_SECRET_WORD = (
    r"\w*(?:password|passwd|passphrase|secret|token|(?:api|access|secret|private|auth|app)key)"
    r"|keys?|pass|pw|pwd|pat|auth|authorization|bearer|cookies?|credentials?|creds|jwt|secrets|dsn|webhook"
)
_ABOUT_A_SECRET = r"file|path|dir|folder|name|id|url|uri|endpoint|host|domain|type|mode|method|provider|user|username"
_SETTING = (
    rf"(?i)(?:^|_)(?:{_ABOUT_A_SECRET}|region|zone|location|project|profile|account|org|organization|team|tenant"
    r"|workspace|bucket|cluster|context|namespace|database|db|schema|branch|repo|email|env|environment|stage|version"
    r"|model|port|home|root|hostname|server|site|level|format|lang|language|locale|engine|dialect)$"
)
_URL_PASSWORD = r"://[^\s/:@]*+:([^\s/@]++)@"
_SWITCH = r"(?i)\d{1,3}|true|false|yes|no|on|off|none|auto"


class Launched(Protocol):
    injected: list[str]
    fetched: dict[str, str]

    @property
    def spec(self) -> ServerSpec: ...


_known = WeakKeyDictionary[Launched, tuple[list[str], tuple[str, ...]]]()


def secrets_of(upstream: Launched) -> Sequence[str]:
    """Ask after the request: that may start the server, and only then are the `env_from` values known."""
    injected, secrets = _known.get(upstream, (None, ()))
    if injected is not upstream.injected:
        # Earlier values stay: a server may still hold the secret of its last start.
        declared = (value for name, value in _declared(upstream.spec) if not is_harmless_key(name))
        values = {*secrets, *declared, *_fetched_secrets(upstream.fetched)}
        secrets = tuple(sorted(value for value in values if len(value) >= SHORTEST_SECRET))
        _known[upstream] = upstream.injected, secrets
    return secrets


def declared_secrets(spec: ServerSpec) -> list[str]:
    """Those that are known without a start, such as one that the local file holds as plain text."""
    return [value for _, value in _declared(spec) if len(value) >= SHORTEST_SECRET]


def possible_secrets(spec: ServerSpec, variables: Mapping[str, str]) -> list[str]:
    """The values to hide in catalogs and start errors. Those are kept, so here a value in doubt is hidden."""
    declared = {value for name, value in _declared(spec) if not is_harmless_key(name)}

    def is_ordinary(name: str, value: str) -> bool:
        if value in declared or (_is_secret_name(name) and not is_harmless_key(name)):
            return False
        if _is_setting(name):
            is_readable = all(map(is_wording, re.findall(r"[A-Za-z0-9]{6,}", value)))
            return is_readable and not re.search(rf"[=?]|{_URL_PASSWORD}", value)
        return name not in spec.env_from and re.fullmatch(_SWITCH, value) is not None

    return sorted(
        {value for name, value in variables.items() if not (is_stock_word(value) or is_ordinary(name, value))}
    )


def is_stock_word(value: str) -> bool:
    """Hiding `postgres` protects nothing, even where it is the password."""
    return is_one_word(value) and is_stock_password(value)


def _is_setting(name: str) -> bool:
    return is_harmless_key(name) or (not _is_secret_name(name) and re.search(_SETTING, name) is not None)


def _fetched_secrets(fetched: dict[str, str]) -> Iterator[str]:
    """What `env_from` gives is a secret, unless its name is that of a setting and nothing in it is random."""
    for name, value in fetched.items():
        passwords = re.findall(_URL_PASSWORD, value)
        parts = re.findall(r"[A-Za-z0-9]{16,}", re.sub(_URL_PASSWORD, "", value))
        yield from passwords
        if not (_is_setting(name) or passwords) or not all(map(is_wording, parts)):
            yield value


def _declared(spec: ServerSpec) -> Iterator[tuple[str, str]]:
    """Each secret with the name that it stands under."""
    inherited = {name: os.environ.get(name, "") for name in spec.references}
    named = list(inherited.items())
    flags = [(flag, value) for flag, value in pairwise(spec.args) if re.fullmatch(r"--?[\w-]+", flag)]
    flags += [(match[1], match[2]) for each in spec.args if (match := re.fullmatch(r"(--?[\w-]+)=(.+)", each))]
    query = re.findall(r"[?&]([\w-]+)=([^&#]+)", spec.url or "")
    client = ("client_secret", (spec.oauth or {}).get("client_secret") or "")
    for name, template in (*spec.env.items(), *flags, *spec.headers.items(), *query, client):
        references = [match for match in TEMPLATE.finditer(template) if match[1]]
        named += [(name, inherited.get(match[1]) or match[2] or "") for match in references]
        if not references and name in spec.env:
            named.append((name, template.replace("$${", "${")))
        elif not references and name in spec.headers:
            named.append((name, template.rpartition(" ")[2]))
    for name, value in named:
        if _is_secret_name(name) and not (os.path.isabs(value) and os.path.exists(value)):
            yield name, value
        yield from ((name, password) for password in re.findall(_URL_PASSWORD, value))


def _is_secret_name(name: str) -> bool:
    """The last telling word decides: GITHUB_TOKEN is one, and TOKEN_FILE is not."""
    for word in reversed(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)):
        if re.fullmatch(_SECRET_WORD, word.lower()):
            return True
        if re.fullmatch(_ABOUT_A_SECRET, word.lower()):
            return "webhook" in name.lower()
    return False
