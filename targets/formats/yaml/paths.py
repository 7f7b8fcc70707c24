"""Following key paths to the text that they name, and refusing those that an edit cannot safely take."""

from ....schema.values import KeyPath, dotted
from ..syntax import FormatError
from .layout import Layout, Member, Span

_WRITE_OUT = "Write the value out in full in each place that uses it, or make the change by hand."


def find(layout: Layout, path: KeyPath) -> tuple[Span, Member] | None:
    """The member written at `path`, with the map that holds it; None if only an alias or a merge provides it."""
    span, found = layout.root, None
    for key in path:
        if span is None or key not in span.members:
            return None
        found = span, span.members[key]
        span = found[1].value
    return found


def step(layout: Layout, span: Span, path: KeyPath) -> Member | None:
    """The member of `span` that the end of `path` names, if it has one."""
    member = span.members.get(path[-1])
    if member is None and path[-1] in span.merged:
        raise _refusal(layout, span.members["<<"], path, "comes from a `<<` merge", _WRITE_OUT)
    return member


def enter(layout: Layout, path: KeyPath) -> Member | None:
    """The member written at `path`, provided that an edit inside it changes it alone."""
    span, member = layout.root, None
    for depth in range(1, len(path) + 1):
        if (member := span and step(layout, span, path[:depth])) is None:
            return None
        check_enter(layout, member, path[:depth])
        span = member.value
    return member


def check_enter(layout: Layout, member: Member, path: KeyPath) -> None:
    """Refuse to change anything inside the member unless that changes it alone."""
    _check_regular(layout, member, path)
    if member.value.kind == "alias":
        raise _refusal(layout, member, path, "is an alias of a value elsewhere", _WRITE_OUT)
    if layout.is_aliased(member.value):
        raise _refusal(layout, member, path, "has an anchor that an alias elsewhere refers to", _WRITE_OUT)


def check_replace(layout: Layout, member: Member, path: KeyPath) -> None:
    _check_regular(layout, member, path)
    _check_unshared(layout, member, path)


def check_remove(layout: Layout, parent: Span, member: Member, path: KeyPath) -> None:
    _check_unshared(layout, member, path)
    if path[-1] in parent.merged:
        raise _refusal(layout, member, path, "would still come from a `<<` merge once removed", _WRITE_OUT)


def not_a_map(layout: Layout, member: Member, path: KeyPath) -> FormatError:
    return _refusal(layout, member, path, "is not a map", "Make it a map, or remove it.")


def _check_unshared(layout: Layout, member: Member, path: KeyPath) -> None:
    if layout.holds_aliased(member):
        raise _refusal(layout, member, path, "holds an anchor that an alias elsewhere refers to", _WRITE_OUT)


def _check_regular(layout: Layout, member: Member, path: KeyPath) -> None:
    if not member.regular:
        raise _refusal(
            layout, member, path, "is written with `?`, or lacks its key or colon", "Write it as `key: value`."
        )


def _refusal(layout: Layout, member: Member, path: KeyPath, problem: str, remedy: str) -> FormatError:
    return FormatError.at(layout.text, member.start, f"{dotted(path)} {problem}, so it cannot be edited", remedy)
