"""The paths of the machine on which committed entries were written, as the entries themselves show them."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ....schema.values import Value, is_list, lookup
from ...engine.sites import Observed

# Private-use characters, so that no real path holds them.
PLACEHOLDERS = {"home": "/\ue000", "manifest": "/\ue001", "launcher": "/\ue002"}
_ANY_PLACEHOLDER = re.compile(f"({'|'.join(PLACEHOLDERS.values())})")
_ABSOLUTE_PATH = r"((?:/|[A-Za-z]:[\\/]).*?)"


def owners_paths(observed: Observed) -> dict[str, str]:
    """What most entries have for each placeholder. One home stands for all, so an entry that differs is drift."""
    votes = {placeholder: Counter[str]() for placeholder in PLACEHOLDERS.values()}
    for site, before in observed:
        for claim in site.claims.values():
            for field, wanted in claim.fields.items():
                for placeholder, path in _bindings(wanted, lookup(before.document.value, claim.path + field)):
                    votes[placeholder][path] += 1
    paths = {name: votes[mark].most_common(1)[0][0] for name, mark in PLACEHOLDERS.items() if votes[mark]}
    if Path(paths.get("launcher", "")).stem != "launch":  # Any other program in its place is an edit.
        paths.pop("launcher", None)
    return paths


def _bindings(wanted: Value, actual: Value) -> Iterator[tuple[str, str]]:
    if is_list(wanted) and is_list(actual):
        for pair in zip(wanted, actual, strict=False):
            yield from _bindings(*pair)
    elif isinstance(wanted, str) and isinstance(actual, str) and len(parts := _ANY_PLACEHOLDER.split(wanted)) > 1:
        # The first placeholder decides; matching further ones could take more than linear time.
        rest = re.escape(parts[2]) + (".*" if len(parts) > 3 else "")
        if match := re.fullmatch(re.escape(parts[0]) + _ABSOLUTE_PATH + rest, actual):
            yield parts[1], match[1]
