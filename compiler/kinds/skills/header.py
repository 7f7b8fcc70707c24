"""A forgiving reader for the little YAML that frontmatter uses.

It gives an answer for text that is not YAML. It also goes first, as the parser would slow a plan of many skills.
"""

import json
import re
import textwrap

from ....schema.values import Value

_MAX_DEPTH = 8
_KEY = re.compile(r"""(["']?)([\w][\w.-]*)\1[ \t]*:(?:[ \t\xa0]+(.*))?""")
_QUOTED = re.compile(r"""(?s)(?:"((?:[^"\\]|\\.)*+)"|'((?:[^']|'')*+)')(?: +#[^\n]*)?""")
_BLOCK = re.compile(r"([|>])[+-]?(?: +#.*)?")
_ITEM = r"""(?:\w[\w ./()*+&-]*+|"[^"\\\n]*+"|'[^'\n]*+')"""
_SIMPLE_LIST = re.compile(rf"\[ *+(?:{_ITEM}(?:, *+{_ITEM})*+)? *+\]")
_NOT_PLAIN = re.compile(r"""^[\[\]{}&*!|>'"%@`,]|^[-?:](?:\s|$)|:(?:\s|$)""")
_ODD_CHARACTER = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\xa0\u2028\u2029\ufeff\ufffe\uffff]")
_COMMENT = re.compile(r"(?:^|[ \t])#.*")


class HeaderReader:
    def __init__(self) -> None:
        self.in_doubt = False
        """A YAML parser might refuse the text, or read it otherwise."""

    def read(self, header: str) -> dict[str, Value]:
        self.in_doubt = _ODD_CHARACTER.search(header) is not None
        self.in_doubt |= re.search(r"(?m)^ +$", header) is not None  # In a block, such a line can set the indent.
        return self._map(_dedented(header.split("\n")), 0)

    def _map(self, lines: list[str], depth: int) -> dict[str, Value]:
        entries: list[tuple[str, str, list[str]]] = []
        after_comment = False
        for line in lines:
            if line.startswith("#"):
                after_comment = True
            elif key := _KEY.fullmatch(line.rstrip()):
                entries.append((key[2], key[3] or "", []))
                after_comment = False
            elif entries:
                self.in_doubt |= after_comment and bool(line.strip())
                is_item = line.startswith("- ") and not entries[-1][1]
                self.in_doubt |= line[:1] not in ("", " ") and not is_item
                entries[-1][2].append(line)
            else:
                self.in_doubt |= bool(_COMMENT.sub("", line).strip())
        fields = {key: self._value(first, rest, depth) for key, first, rest in entries}
        self.in_doubt |= len(fields) < len(entries)
        return fields

    def _value(self, first: str, rest: list[str], depth: int) -> Value:
        if block := _BLOCK.fullmatch(first):
            lines = _dedented(rest)
            body = "\n".join(lines).strip("\n")
            self.in_doubt |= body.startswith(" ") or (block[1] == ">" and re.search(r"\n | \n", body) is not None)
            return body if block[1] == "|" else _folded(lines)
        if first and not first.startswith("#"):
            return self._scalar([first, *rest])
        lines = _dedented([line for line in rest if not line.lstrip().startswith("#")])
        self.in_doubt |= len(lines) < len(rest)
        filled = [line.rstrip() for line in lines if line.strip()]
        if filled and all(line.startswith("- ") for line in filled):
            return [self._scalar([line[2:]]) for line in filled]
        if filled and _KEY.fullmatch(filled[0]) and depth < _MAX_DEPTH:
            return self._map(lines, depth + 1)
        self.in_doubt |= any(line.startswith("- ") for line in rest)
        return self._scalar(lines)

    def _scalar(self, lines: list[str]) -> Value:
        text = _folded(lines)
        self.in_doubt |= "#" in text and sum(bool(line.strip()) for line in lines) > 1
        if quoted := _QUOTED.fullmatch(text):
            if quoted[1] is None:
                return quoted[2].replace("''", "'")
            try:
                return json.loads(f'"{quoted[1]}"', strict=False)
            except ValueError:
                self.in_doubt = True
                return quoted[1]
        if _SIMPLE_LIST.fullmatch(text):
            return [item.strip(" \"'") for item in text[1:-1].split(",")]
        if "#" in text:
            text = _folded([_COMMENT.sub("", line) for line in lines])
        self.in_doubt |= _NOT_PLAIN.search(text) is not None
        return text


def _dedented(lines: list[str]) -> list[str]:
    return textwrap.dedent("\n".join(lines)).split("\n") if lines else lines


def _folded(lines: list[str]) -> str:
    """A line break is a space, and an empty line a line break."""
    text = "\n".join(line.strip() for line in lines).strip()
    return re.sub(r"\n(\n*)", lambda breaks: breaks[1] or " ", text) if "\n" in text else text
