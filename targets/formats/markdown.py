"""Blocks between HTML comments in a Markdown file, read as `{"instructions": {NAME: {"text": ...}}}`."""

import re
from collections.abc import Sequence

from ...schema.files import fence_after
from ...schema.frozen import frozen
from ...schema.values import KeyPath, Value, is_map, lookup
from .edits import Prune, Put, Remove, edited
from .syntax import FormatError, line_end

BLOCKS = "instructions"
TEXT = "text"

MARKER_LINE = re.compile(r"^ {0,3}<!--[ \t]*agentform:[ \t]*(?:begin|end)\b", re.MULTILINE)
"""The start of a line that is a marker, or is what is left of one."""

_MARKER = re.compile(r" {0,3}<!-- agentform:(begin|end) (.+) -->\s*")
_MEND = "Give the block one begin line and one end line, or delete all of it and apply again."
_CLOSE_FENCE = "Close it: until then, all that follows is code."


@frozen
class _Block:
    start: int
    body_start: int
    body_end: int
    end: int


class MarkdownSyntax:
    def __init__(self, text: str) -> None:
        self.text = text
        self._blocks: dict[str, _Block] = {}
        self._open_fence: int | None = None
        self._scan()
        entries: dict[str, Value] = {
            name: {TEXT: text[block.body_start : block.body_end].replace("\r\n", "\n").removesuffix("\n")}
            for name, block in self._blocks.items()
        }
        self.value: dict[str, Value] = {BLOCKS: entries} if entries else {}

    def _scan(self) -> None:
        fence, fence_start = "", 0
        name, start, body_start = None, 0, 0
        # Fences count only in the user's text: one that a block leaves open must not hide that block's end.
        for match in re.finditer(r"[^\n]*\n|[^\n]+", self.text):
            line, at = match[0], match.start()
            if fence:
                fence = fence_after(line, fence)
            elif MARKER_LINE.match(line):
                if (marker := _MARKER.fullmatch(line)) is None:
                    raise FormatError.at(self.text, at, "this marker of agentform's is damaged", _MEND)
                if marker[1] == "end":
                    if marker[2] != name:
                        raise FormatError.at(self.text, at, "this end marker has no begin marker of its name", _MEND)
                    self._blocks[marker[2]], name = _Block(start, body_start, at, match.end()), None
                elif name is not None:
                    break
                elif marker[2] in self._blocks:
                    raise FormatError.at(self.text, at, "this is a second block of the same name", "Delete one.")
                else:
                    name, start, body_start = marker[2], at, match.end()
            elif name is None:
                fence, fence_start = fence_after(line, ""), at
        if name is not None:
            raise FormatError.at(self.text, start, "this begin marker has no end marker", _MEND)
        if fence:
            self._open_fence = fence_start
            if MARKER_LINE.search(self.text, fence_start):
                raise FormatError.at(self.text, fence_start, "this open code fence hides a marker", _CLOSE_FENCE)

    def outside(self, name: str) -> str:
        """The text without this block."""
        if (block := self._blocks.get(name)) is None:
            return self.text
        before, newline = self.text[: block.start], line_end(self.text[block.start : block.body_start])
        if not self.text.endswith("\n", 0, block.end):
            return before.removesuffix(newline).removesuffix(newline)
        if before == newline or before.endswith("\n" + newline):
            before = before.removesuffix(newline)
        return before + self.text[block.end :]

    def through(self, name: str, body: str) -> str:
        """The text up to the end of this block's body, once it holds `body`."""
        result = MarkdownSyntax(self._holding(name, body))
        return result.text[: result._blocks[name].body_end]

    def offset(self, path: KeyPath) -> int | None:
        block = self._blocks.get(path[1]) if len(path) > 1 else None
        return None if block is None else block.start

    def spelling(self, path: KeyPath) -> str | None:
        return None

    def splice(self, edits: Sequence[Put | Remove]) -> str:
        wanted = edited(self.value, edits).get(BLOCKS)
        result = self
        for name in dict.fromkeys([*(wanted if is_map(wanted) else ()), *self._blocks]):
            body = lookup(wanted, (name, TEXT))
            if body != lookup(self.value, (BLOCKS, name, TEXT)):
                result = MarkdownSyntax(result._holding(name, body) if isinstance(body, str) else result.outside(name))
        return result.text

    def prune(self, prunes: Sequence[Prune]) -> str:
        return self.text

    def _holding(self, name: str, body: str) -> str:
        text, newline = self.text, line_end(self.text)
        lines = (body + "\n").replace("\n", newline)
        if (block := self._blocks.get(name)) is not None:
            return text[: block.body_start] + lines + text[block.body_end :]
        if self._open_fence is not None:
            raise FormatError.at(text, self._open_fence, "this code fence is never closed", _CLOSE_FENCE)
        new = f"<!-- agentform:begin {name} -->{newline}{lines}<!-- agentform:end {name} -->"
        if not text:
            return new + newline
        # The file still ends as it did, with a line end or without, which tells removal what to take away.
        return text + newline + new + newline if text.endswith("\n") else text + 2 * newline + new
