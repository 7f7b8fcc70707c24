"""Adding members to a `{...}` map and removing them, each the exact inverse of the other."""

from collections.abc import Collection, Sequence

from ..syntax import Splice
from .layout import Layout, Member, Span


def insertions(layout: Layout, span: Span, pairs: Sequence[str]) -> list[Splice]:
    """Add `pairs`, each written as `key: value`."""
    if not span.members:
        return [_first_members(layout, span, pairs)]
    last = span.last
    if last.value.kind == "empty" and last.comma is None:
        # A comma straight after `key:` would be read as part of the key, so the new members go first.
        first = next(iter(span.members.values())).start
        return [Splice(first, first, "".join(f"{pair}, " for pair in pairs))]
    end = last.value.end if last.comma is None else last.comma + 1
    opening, closing = (",", "") if last.comma is None else ("", ",")
    if not _has_own_lines(layout, last):
        return [Splice(end, end, f"{opening} {', '.join(pairs)}{closing}")]
    indent, below = layout.text[layout.blanks_start(last.start) : last.start], layout.next_line(end)
    return [Splice(end, end, opening), Splice(below, below, _lines(layout, pairs, indent, closing))]


def removals(layout: Layout, span: Span, keys: Collection[str]) -> list[Splice]:
    cuts: list[Splice] = []
    cut_until = -1
    for key, member in span.members.items():
        if key not in keys:
            continue
        start, end, comma = layout.blanks_start(member.start), member.value.end, member.comma
        # A trailing comment stays, because a spelling could not bring it back between the commas.
        if _has_own_lines(layout, member) and "#" not in layout.text[end : layout.next_line(end)]:
            cuts.append(Splice(start, layout.next_line(end), ""))
            continue
        leads = layout.starts_line(member.start) or start == span.content + 1 or member.start == cut_until
        cuts.append(Splice(member.start if leads else start, end, ""))
        if comma is not None:
            following = layout.blanks_end(comma + 1)
            takes_blanks = leads and layout.text[following] != "#"
            cut_until = following if takes_blanks else -1
            cuts.append(Splice(comma, following if takes_blanks else comma + 1, ""))
    survivor = next((member for key, member in reversed(span.members.items()) if key not in keys), None)
    if survivor is not None and survivor.comma is not None and span.last.comma is None:
        cuts.append(Splice(survivor.comma, survivor.comma + 1, ""))
    return cuts


def _first_members(layout: Layout, span: Span, pairs: Sequence[str]) -> Splice:
    inside, brace = span.content + 1, span.end - 1
    if not layout.starts_line(brace):
        return Splice(inside, inside, ", ".join(pairs))
    line = layout.line_start(brace)
    return Splice(line, line, _lines(layout, pairs, layout.text[line:brace] + " " * layout.style.map_indent, ""))


def _lines(layout: Layout, pairs: Sequence[str], indent: str, closing: str) -> str:
    eol = layout.style.eol
    return f",{eol}".join(indent + pair for pair in pairs) + closing + eol


def _has_own_lines(layout: Layout, member: Member) -> bool:
    end = member.value.end
    if member.comma is not None:
        if member.comma != layout.blanks_end(end):
            return False
        end = member.comma + 1
    return layout.starts_line(member.start) and layout.ends_line(end)
