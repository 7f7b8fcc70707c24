"""Repositories as people type and paste them."""

import re
from urllib.parse import unquote

from ...schema.frozen import frozen

GIT_URL = r"[a-z+]{2,20}://|[^/\\@\s]+@[^/\\:\s]+:"
_SHORT = r"(\w[\w-]*/[\w.-]+?)(?:\.git)?(?:/(.+))?"
_PAGE = r"https://(?:www\.)?github\.com/([\w.-]+/[\w.-]+)/(?:tree|blob)/([^?#]+).*"


@frozen
class Address:
    git: str
    ref: str | None = None
    path: str | None = None


def github(repository: str) -> str:
    return f"https://github.com/{repository.removesuffix('.git')}.git"


def readings(given: str) -> list[Address]:
    """Empty if it names no repository. A page's URL does not say where a branch's name ends, so it has several."""
    if page := re.fullmatch(_PAGE, given):
        parts = unquote(page[2]).strip("/").removesuffix("/SKILL.md").split("/")
        cuts = range(1, min(len(parts), 4) + 1)
        return [Address(github(page[1]), "/".join(parts[:cut]), "/".join(parts[cut:]) or None) for cut in cuts]
    if re.match(GIT_URL, given):
        return [Address(given)]
    short = re.fullmatch(_SHORT, given.rstrip("/"))
    return [Address(github(short[1]), None, short[2])] if short else []
