"""What a server says on stderr, without the secrets that it was given."""

import codecs
import re
import sys

from ..core.masking import Masker

_KEPT_CHARACTERS, _SHOWN_CHARACTERS, _SHOWN_LINES = 8000, 1200, 10


class StderrTail:
    def __init__(self, mask: Masker) -> None:
        self.echo_as: str | None = None
        """If set, each line is passed to our own stderr under this name."""
        self._mask = mask
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._kept = self._unfinished = ""

    def feed(self, data: bytes) -> None:
        """Text is masked before it is cut, and the end is held back, so that no cut can leave half a secret."""
        text = self._unfinished + self._decoder.decode(data)
        lines, newline, self._unfinished = text.rpartition("\n")
        self._keep(self._mask(lines + newline))
        if len(self._unfinished) > _KEPT_CHARACTERS + self._mask.longest:
            text = self._mask(self._unfinished)
            cut = max(0, len(text) - self._mask.longest)
            self._keep(text[:cut])
            self._unfinished = text[cut:]

    def flush(self) -> None:
        self._keep(self._mask(self._unfinished))
        self._unfinished = ""

    def telling_end(self) -> str:
        """Without colours and stack frames, which would push out the line that gives the reason."""
        text = self._mask(re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", self._kept + self._unfinished))
        lines = [line.rstrip() for line in text.splitlines() if line.strip() and not re.match(r"\s+at ", line)]
        return "\n".join(lines[-_SHOWN_LINES:])[-_SHOWN_CHARACTERS:]

    def _keep(self, text: str) -> None:
        self._kept = (self._kept + text)[-_KEPT_CHARACTERS:]
        if self.echo_as and text:
            sys.stderr.write("".join(f"[{self.echo_as}] {line}\n" for line in text.splitlines()))
            sys.stderr.flush()
