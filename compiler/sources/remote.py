"""The address of a git source: what may be handed to git, and what may be shown."""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote

COMMIT = r"[0-9a-f]{40}(?:[0-9a-f]{24})?"
PROTOCOLS = ("https", "http", "ssh", "git", "file")

_URL = r"(?s)([A-Za-z][A-Za-z0-9+.-]*)://(?:([^/]*)@)?([^?#]*)(.*)"
_BAD_REF = r"^[-+/]|[\s~^:?*\[\\]|\.\.|@\{"


class RemoteError(Exception):
    """`key` is the source's key that is at fault."""

    def __init__(self, code: str, message: str, remedy: str, key: str = "git") -> None:
        super().__init__(message)
        self.code, self.remedy, self.key = code, remedy, key


@dataclass(frozen=True)
class Remote:
    url: str = field(repr=False)
    shown: str
    ref: str | None

    def __post_init__(self) -> None:
        parts = re.fullmatch(_URL, self.url)
        is_helper_or_option = re.match(r"-|[\w+.-]*::|\w+://-|(?:\w+://)?[^/]*@-", self.url)
        if is_helper_or_option or (parts and parts[1] not in PROTOCOLS):
            remedy = f"Give a path, `user@host:path`, or a URL that starts with one of: {', '.join(PROTOCOLS)}."
            raise RemoteError("bad-git-url", "this is not an address that agentform fetches from", remedy)
        if parts and re.match(r"[^/\[]*:(?!\d*(?:/|$)).*@", parts[3]):
            remedy = "Leave the password out, and let a git credential helper sign in."
            raise RemoteError("bad-git-url", "this URL seems to hold a password with a `/` in it", remedy)
        if self.ref is not None and re.search(_BAD_REF, self.ref):
            raise RemoteError("bad-ref", "`ref` is not a name that git allows", "Give a branch, tag or commit.", "ref")

    @property
    def pin(self) -> str:
        """Its key in the lock."""
        return self.shown if self.ref is None else f"{self.shown}#{self.ref}"

    def without_secrets(self, said: str) -> str:
        """git repeats the URL, or parts of it, in its messages."""
        said = said.replace(self.url, self.shown)
        if (parts := re.fullmatch(_URL, self.url)) and self.url != self.shown:
            for secret in sorted({*(parts[2] or "").split(":"), parts[4]}, key=len, reverse=True):
                if len(secret) > 3:
                    said = said.replace(secret, "").replace(unquote(secret), "")
        return re.sub(r"://[^/\s]*@", "://", said)


def public_url(url: str) -> str:
    """Over HTTP a token may stand as the user or in the query; over SSH the user is part of the address."""
    if (parts := re.fullmatch(_URL, url)) is None:
        return url
    user = (parts[2] or "").partition(":")[0] if parts[1] == "ssh" else ""
    return f"{parts[1]}://{user}{'@' if user else ''}{parts[3]}"


def is_local(url: str) -> bool:
    """As git decides it: a colon before any slash starts a remote address, unless it follows a drive letter."""
    return not re.match(r"[^/\\]{2,}:", url)
