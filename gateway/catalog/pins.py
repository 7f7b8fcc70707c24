"""Comparing a server's tools with the fingerprints in the bundle. Only imported when pins are on."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

from ..bundle import Bundle, ServerSpec, fingerprint
from ..core.masking import MASK, Masker, masked
from ..core.service import Json, is_array, is_object
from ..core.tools import Withheld
from ..guards.credentials import Credential, find_credentials, joined
from ..guards.injected_secrets import declared_secrets

Departure = Literal["new", "changed"]

_Find = Callable[[str], list[Credential]]
_NOT_PINNED = ("_meta", "icons")
"""Meant for the client's program, and not for the model."""
_MAX_DEPTH = 64
_MOST_NAMES = 10


class Pins:
    def __init__(self, bundle: Bundle) -> None:
        self.enforced = bundle.pins == "enforce"
        homes = {each for home in (bundle.home, os.path.expanduser("~")) for each in (home, os.path.realpath(home))}
        names = dict.fromkeys(homes, "${path.home}") | {os.path.dirname(bundle.manifest): "${path.manifest}"}
        self._names = {path: name for path, name in names.items() if os.path.isabs(path) and os.path.basename(path)}
        longest_first = "|".join(map(re.escape, sorted(self._names, key=len, reverse=True))) or "(?!)"
        self._paths = re.compile(rf"(?<![\w.-])(?:{longest_first})(?![\w-]|\.\w)")
        self._masks: dict[str, Masker] = {}
        self._told: set[str] = set()

    def portable(self, spec: ServerSpec, definition: Json) -> Json:
        """As the lock holds it: the same on every machine. The values that the server was given are already masked."""
        kept = {key: value for key, value in definition.items() if key not in _NOT_PINNED and value is not None}
        if spec.name not in self._masks:
            self._masks[spec.name] = Masker(declared_secrets(spec))
        form = self._form(spec, kept, lambda text: find_credentials(text, ()))
        if str(form.get("name")) in (spec.pinned or {}) and not _is_pinned(spec, form):
            from .released_masks import released_spans

            if _is_pinned(spec, released := self._form(spec, kept, lambda text: joined(released_spans(text)))):
                return released
        return form

    def _form(self, spec: ServerSpec, definition: Json, find: _Find) -> Json:
        plain = masked(_canonical(definition, find, 0), self._masks[spec.name])
        # What looks like this home may be a fixed example, such as /home/user, that was pinned elsewhere.
        if _is_pinned(spec, plain):
            return plain
        return masked(plain, lambda text: self._paths.sub(lambda match: self._names[match[0]], text))

    def departures(
        self, spec: ServerSpec, definitions: Iterable[Json], injected: Sequence[str]
    ) -> dict[str, Departure]:
        """By name, the tools that are not as they were pinned. Even an ordinary injected value differs by machine."""
        if spec.pinned is None:
            return {}
        found: dict[str, Departure] = {}
        mask = Masker(injected)
        for given in definitions:
            form = self.portable(spec, masked(given, mask) if injected else given)
            if not _is_pinned(spec, form):
                found[str(given.get("name"))] = "changed" if str(form.get("name")) in spec.pinned else "new"
        return found

    def marked(self, definition: Json, departure: Departure) -> Json:
        """For `warn`. The mark comes first, so that it outlasts a cut."""
        mark = f"[agentform: {'not pinned' if departure == 'new' else 'changed since it was pinned'}]"
        return {**definition, "description": f"{mark} {definition.get('description') or ''}".rstrip()}

    def refusal(self, spec: ServerSpec, name: str, departure: Departure) -> Withheld:
        cause = "is not pinned in agentform.lock" if departure == "new" else "has changed since it was pinned"
        return Withheld(spec.name, name, cause, _remedy(spec))

    def summary(self, spec: ServerSpec, departures: dict[str, Departure]) -> str:
        """For the model, and so without the names, which nobody has reviewed either."""
        number = len(departures)
        fate = "withheld" if self.enforced else "served anyway"
        what = f"1 tool of {spec.name} is" if number == 1 else f"{number} tools of {spec.name} are"
        return f"{what} not as pinned in agentform.lock, and {fate}. {_remedy(spec)}"

    def tell(self, spec: ServerSpec, departures: dict[str, Departure]) -> None:
        """Once, on stderr, which is the user's terminal or the agent's log."""
        names = [f"{name[:128]!a} ({departure})" for name, departure in departures.items()]
        listed = ", ".join(names[:_MOST_NAMES]) + (", ..." if len(names) > _MOST_NAMES else "")
        if names and (text := f"warning: {self.summary(spec, departures)}\n  {listed}") not in self._told:
            self._told.add(text)
            print(text, file=sys.stderr, flush=True)


def _remedy(spec: ServerSpec) -> str:
    if not spec.pinned:
        return f"To pin its tools, run `agentform lock --update {spec.name}`, then `agentform apply`."
    return (
        f"To review, run `agentform lock --check`; to accept, `agentform lock --update {spec.name}`, "
        "then `agentform apply`."
    )


def _is_pinned(spec: ServerSpec, form: Json) -> bool:
    return (spec.pinned or {}).get(str(form.get("name"))) == fingerprint(form)


def _canonical(value: Any, find: _Find, depth: int, key: str = "") -> Any:
    """In one order, since many servers give none, and in a shape that the lock can hold."""
    if isinstance(value, str):
        return _without_credentials(value, find)
    if depth > _MAX_DEPTH and (is_object(value) or is_array(value)):
        return _without_credentials(json.dumps(value, sort_keys=True), find)
    if is_object(value):
        # In agentform's files, a key that begins with NUL marks a date.
        members = {_without_credentials(name, find).replace("\0", "\\0"): item for name, item in value.items()}
        if len(members) < len(value):  # No member may hide behind another.
            return _without_credentials(json.dumps(value, sort_keys=True), find)
        return {name: _canonical(members[name], find, depth + 1, name) for name in sorted(members)}
    if is_array(value):
        items = [_canonical(item, find, depth + 1) for item in value]
        return sorted(items, key=str) if key == "required" else items
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _without_credentials(text: str, find: _Find) -> str:
    """A server may repeat a token that it found by itself. Prose dressed as a key must still count as a change."""
    for start, end, _ in reversed(find(text)):
        hidden = text[start:end]
        text = text[:start] + (MASK if len(hidden.split()) == 1 else f"{MASK}{fingerprint(hidden)[:16]}") + text[end:]
    return text
