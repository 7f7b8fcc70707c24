"""A file that keeps its servers in a list, each with a `name`. It is read and edited as if they were a map."""

import re
from collections.abc import Sequence
from typing import Protocol, Self

from ...schema.values import ABSENT, KeyPath, Value, element, is_list, is_map, lookup, same
from .edits import Edit, Prune, Put, Remove, edited
from .syntax import FormatError, Syntax

_NAME = "name"


class _Document(Protocol):
    @property
    def syntax(self) -> Syntax: ...

    def edit(self, edits: Sequence[Edit]) -> Self: ...


class NamedSyntax:
    def __init__(self, inner: _Document, key: str, *, vanishes: bool) -> None:
        """`vanishes` says that an empty list has no text, as with an array of TOML tables."""
        self._inner, self._key, self.text = inner, key, inner.syntax.text
        listed = inner.syntax.value.get(key, [] if vanishes else ABSENT)
        self._entries: dict[str, dict[str, Value]] = {}
        for entry in listed if is_list(listed) else () if listed in (ABSENT, None) else [None]:
            if not (is_map(entry) and isinstance(name := entry.get(_NAME), str)) or name in self._entries:
                cause = f"`{key}` is not a list in which each entry has a `{_NAME}` of its own"
                raise FormatError.at(self.text, inner.syntax.offset((key,)) or 0, cause, "Give each one a name.")
            self._entries[name] = entry
        by_name = {name: {k: v for k, v in entry.items() if k != _NAME} for name, entry in self._entries.items()}
        self.value = inner.syntax.value | ({key: by_name} if is_list(listed) else {})

    def offset(self, path: KeyPath) -> int | None:
        if path[:1] != (self._key,) or len(path) == 1:
            return self._inner.syntax.offset(path)
        named = re.search(rf"""\b{_NAME}\s*[:=]\s*["']?{re.escape(path[1])}(?![\w-])""", self.text)
        return named.start() if named else None

    def spelling(self, path: KeyPath) -> str | None:
        return (
            None
            if path[:1] == (self._key,) and (path[1:] or not is_list(self._list))
            else self._inner.syntax.spelling(path)
        )

    @property
    def _list(self) -> Value:
        return lookup(self._inner.syntax.value, (self._key,))

    def splice(self, edits: Sequence[Put | Remove]) -> str:
        """An entry that changes is written anew at the end of the list."""
        key, old = self._key, self.value.get(self._key) or {}
        new: Value = edited(self.value, edits).get(key, ABSENT)
        outside = [edit for edit in edits if edit.path[0] != key or not (is_map(new) or edit.path[1:])]
        wanted: dict[str, Value] = new if is_map(new) else old
        changed = [name for name in {**old, **wanted} if not same(lookup(old, (name,)), lookup(wanted, (name,)))]
        gone = [Remove((key, element(self._entries[name]))) for name in changed if name in old]
        come = [Put((key, element({_NAME: name, **wanted[name]})), True) for name in changed if name in wanted]
        before = self._inner.edit(outside)
        text = before.edit([*gone, *come]).syntax.text
        if any(name in old and name in wanted for name in changed) and _comments(text) < _comments(before.syntax.text):
            cause = "an entry that is to change holds a comment, which would be lost"
            raise FormatError.at(
                self.text, self.offset((key, changed[0])) or 0, cause, "Move the comment above the list."
            )
        return text

    def prune(self, prunes: Sequence[Prune]) -> str:
        return self._inner.edit(
            [each for each in prunes if each.path[:1] != (self._key,) or not each.path[1:]]
        ).syntax.text


def _comments(text: str) -> int:
    return len(re.findall(r"(?m)(?:^|\s)#", text))
