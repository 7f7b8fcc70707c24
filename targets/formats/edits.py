"""The edits that every format takes, and what they mean for a document's value."""

from collections.abc import Sequence

from ...schema.frozen import frozen
from ...schema.values import KeyPath, Value, element_of, holds, is_element, is_list, is_map, lookup


@frozen
class Put:
    """Set the member at `path`, making missing (or null) parents. Any other parent that is no map is refused.

    `spelling` is what `Document.spelling` gave for this value earlier. It is written back as it was, comments
    included, wherever it still fits and reads as `value`; otherwise the value is rendered anew.
    """

    path: KeyPath
    value: Value
    spelling: str | None = None


@frozen
class Remove:
    """Remove the member at `path` with all that it holds. Its parent stays, as an empty map if need be."""

    path: KeyPath


@frozen
class Prune:
    """Undo the making or first filling of the map at `path` (`()` is the root), if it is empty by now.

    Without `spelling` the map goes; for the root that leaves a document with no value. With the `spelling` that it
    had while it was empty or null, it gets that text back. A map that has gained a comment stays as it is.
    """

    path: KeyPath
    spelling: str | None = None


Edit = Put | Remove | Prune


@frozen
class ListEdit:
    """All that changes in one list: the indexes that go, in order, and the values to append."""

    path: KeyPath
    old: list[Value]
    gone: list[int]
    new: list[Value]

    @property
    def put(self) -> Put:
        return Put(self.path, [item for index, item in enumerate(self.old) if index not in self.gone] + self.new)


def list_edits(value: dict[str, Value], edits: Sequence[Put | Remove]) -> list[ListEdit]:
    """The edits of elements, by list."""
    by_list: dict[KeyPath, dict[str, bool]] = {}
    for edit in edits:
        if is_element(edit.path):
            by_list.setdefault(edit.path[:-1], {})[edit.path[-1]] = isinstance(edit, Put)
    lists: list[ListEdit] = []
    for path, is_wanted in by_list.items():
        old: list[Value] = now if is_list(now := lookup(value, path)) else []
        wanted, unwanted = ([element_of((key,)) for key in is_wanted if is_wanted[key] == way] for way in (True, False))
        gone = [index for index, item in enumerate(old) if holds(unwanted, item)]
        lists.append(ListEdit(path, old, gone, [item for item in wanted if not holds(old, item)]))
    return lists


def edited(value: dict[str, Value], edits: Sequence[Put | Remove]) -> dict[str, Value]:
    """The value that a document must have after `edits`. Untouched parts are shared, not copied."""
    root = dict(value)
    edits = [*(edit for edit in edits if not is_element(edit.path)), *(each.put for each in list_edits(value, edits))]
    copied: dict[KeyPath, dict[str, Value]] = {(): root}
    for edit in edits:
        parent = root
        for depth, key in enumerate(edit.path[:-1], start=1):
            prefix = edit.path[:depth]
            if prefix not in copied:
                child = parent.get(key)
                if isinstance(edit, Remove) and not is_map(child):
                    break
                copied[prefix] = parent[key] = dict(child) if is_map(child) else {}
            parent = copied[prefix]
        else:
            if isinstance(edit, Put):
                parent[edit.path[-1]] = edit.value
            else:
                parent.pop(edit.path[-1], None)
    return root
