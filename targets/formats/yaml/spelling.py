"""How a member's value is written, kept so that it can be written the same way again."""

import re

from ....schema.frozen import frozen
from .layout import Layout, Member, Span

_ENCODED = re.compile(r"(flow|\d{1,9}),(lf|crlf),(\d{1,9}),(\d{1,9}):(.*)", re.DOTALL)
_LINE_END = re.compile(r"\r?\n")
_INDENT = re.compile(r"\n( *)(?=[^\r\n])")


@frozen
class Spelling:
    """All that follows a key's colon, in three parts.

    `remark` is the member's trailing comment, which outlives a change of value. `head` comes before it, and `body`
    is the lines of a block value below it. `column` is the key's, or None in a flow map.
    """

    column: int | None
    eol: str
    head: str
    remark: str = ""
    body: str = ""

    @classmethod
    def of(cls, layout: Layout, parent: Span, member: Member) -> "Spelling":
        text, head_end = layout.text, layout.head_end(member)
        head = text[member.after_colon : head_end]
        if parent.kind == "flow-map":
            return cls(None, layout.style.eol, head)
        remark_end = layout.line_stop(head_end)
        body = text[remark_end : layout.line_stop(member.value.end)]
        return cls(parent.column, layout.style.eol, head, text[head_end:remark_end], body)

    @classmethod
    def decode(cls, encoded: str | None) -> "Spelling | None":
        found = _ENCODED.fullmatch(encoded or "")
        if found is None:
            return None
        column, eol, text = found[1], "\r\n" if found[2] == "crlf" else "\n", found[5]
        head_end = int(found[3])
        remark_end = head_end + int(found[4])
        parts = text[:head_end], text[head_end:remark_end], text[remark_end:]
        return cls(None if column == "flow" else int(column), eol, *parts)

    def encode(self) -> str:
        column = "flow" if self.column is None else self.column
        eol = "crlf" if self.eol == "\r\n" else "lf"
        return f"{column},{eol},{len(self.head)},{len(self.remark)}:{self.text}"

    @property
    def text(self) -> str:
        return self.head + self.remark + self.body

    def fitted(self, layout: Layout, column: int | None) -> "Spelling | None":
        """This spelling for a key at `column` of the file as it is now, or None if it cannot stand there."""
        eol = layout.sole_eol or self.eol
        if column is None and self.body:
            return None
        shift = 0 if column is None or self.column is None else column - self.column

        def fit(text: str) -> str:
            if eol != self.eol:
                text = _LINE_END.sub(eol, text)
            return _INDENT.sub(lambda found: "\n" + " " * (len(found[1]) + shift), text) if shift else text

        return Spelling(column, eol, fit(self.head), self.remark, fit(self.body))
