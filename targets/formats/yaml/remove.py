"""The splices that take members away, and that tidy the maps left empty."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence

from ....schema.values import KeyPath
from ..edits import Prune
from ..syntax import FormatError, Splice
from . import flow as yaml_flow
from . import paths as yaml_paths
from .layout import Layout, Member, Span
from .spelling import Spelling

_COMMENT = re.compile(r"(?<!\S)#[^\r\n]*")


def remove_splices(layout: Layout, paths: Sequence[KeyPath]) -> list[Splice]:
    by_parent: dict[KeyPath, set[str]] = {}
    for path in paths:
        if _removable(layout, path):
            by_parent.setdefault(path[:-1], set()).add(path[-1])
    splices: list[Splice] = []
    line_cuts: list[Splice] = []
    for path, keys in by_parent.items():
        found = yaml_paths.find(layout, path)
        owner = found[1] if found else None
        span = owner.value if owner else layout.root
        assert span is not None
        if span.kind == "flow-map":
            splices += yaml_flow.removals(layout, span, keys)
            continue
        for member in (span.members[key] for key in keys):
            line_cuts.append(Splice(layout.line_start(member.start), layout.next_line(member.value.end), ""))
        if len(keys) == len(span.members):
            splices += _spell_empty(layout, span, owner)
    return [*splices, *line_cuts, *fence_block_scalars(layout, line_cuts)]


def prune_splices(layout: Layout, prunes: Sequence[Prune]) -> list[Splice]:
    splices: list[Splice] = []
    unwanted: list[KeyPath] = []
    for prune in {prune.path: prune for prune in prunes}.values():
        if not prune.path:
            return _prune_root(layout, prune.spelling or "")
        found = _prunable(layout, prune.path)
        if found is None:
            continue
        if prune.spelling is not None:
            splices += _respell(layout, *found, prune.spelling)
        elif not _has_comment(layout, *found):
            unwanted.append(prune.path)
    return splices + remove_splices(layout, unwanted)


def _spell_empty(layout: Layout, span: Span, owner: Member | None) -> Iterator[Splice]:
    """Write `{}` for a block map that loses its last member, unless it is a root that can do without any text."""
    if owner or span.has_properties:
        at = layout.head_end(owner) if owner else span.properties_end
        yield Splice(at, at, " {}")
    elif not layout.has_start_marker and layout.document_end() < len(layout.text):
        at = layout.line_start(span.start)
        yield Splice(at, at, "{}" + layout.style.eol)


def _removable(layout: Layout, path: KeyPath) -> bool:
    """Whether a member is written at `path`. Raises if removing it would change anything else."""
    span = (owner := yaml_paths.enter(layout, path[:-1])) and owner.value if len(path) > 1 else layout.root
    if span is None or (member := yaml_paths.step(layout, span, path)) is None:
        return False
    yaml_paths.check_remove(layout, span, member, path)
    return True


def _prunable(layout: Layout, path: KeyPath) -> tuple[Span, Member] | None:
    try:
        found = yaml_paths.find(layout, path) if _removable(layout, path) else None
    except FormatError:
        return None
    return found if found and found[1].regular and found[1].value.kind == "flow-map" else None


def _has_comment(layout: Layout, parent: Span, member: Member) -> bool:
    end = member.value.end
    if parent.is_block:
        end = layout.below(end, parent.column)
    elif layout.ends_line(after := end if member.comma is None else member.comma + 1):
        end = layout.line_stop(after) if layout.starts_line(member.start) else end
    return "#" in layout.text[member.after_colon : end]


def _respell(layout: Layout, parent: Span, member: Member, encoded: str) -> Iterator[Splice]:
    spelling = Spelling.decode(encoded)
    spelling = spelling and spelling.fitted(layout, parent.column if parent.is_block else None)
    if spelling is None or spelling.body:
        return
    start, end = member.after_colon, member.value.end
    if _COMMENT.findall(layout.text, start, end) == _COMMENT.findall(spelling.head):
        yield Splice(start, end, spelling.head)


def _prune_root(layout: Layout, spelling: str) -> list[Splice]:
    root = layout.root
    if root is None:
        at = layout.document_end()
        return [Splice(at, at, spelling + layout.style.eol)] if spelling else []
    if spelling or "#" in layout.text[root.start : layout.line_stop(root.end)]:
        return []
    end = layout.next_line(root.end) if layout.starts_line(root.start) else root.end
    return [Splice(layout.blanks_start(root.start), end, "")]


def fence_block_scalars(layout: Layout, line_cuts: Sequence[Splice]) -> Iterator[Splice]:
    """Keep a block scalar from taking in the blank lines or comments that a removed member kept apart from it."""
    text, cuts = layout.text, {cut.start: cut.end for cut in line_cuts}
    starts = sorted(cuts)
    for scalar in layout.block_scalars:
        before = bisect_right(starts, scalar.end)
        if before and scalar.end < cuts[starts[before - 1]]:
            continue
        line, exposed = layout.next_line(scalar.end), False
        while line in cuts or (line < len(text) and layout.ends_line(line)):
            if line in cuts:
                line, exposed = cuts[line], True
                continue
            first, following = layout.blanks_end(line), layout.next_line(line)
            has_tab = "\t" in text[line:first]
            if text[first] == "#":
                if exposed and (first - line >= scalar.indent or has_tab):
                    yield Splice(line, first, " " * scalar.parent_column)
                break
            if exposed and (scalar.takes_blank_lines or first - line > scalar.indent or has_tab):
                yield Splice(line, following, "")
            line = following
