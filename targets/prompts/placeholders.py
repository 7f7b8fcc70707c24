"""The arguments, shell commands and files that a command's text refers to."""

import re
from collections.abc import Sequence

from ..spec.prompts import Placeholders

_SHELL = r"(?<!\S)!`(?P<shell>[^`\n]+)`|^```!\n(?P<block>(?s:.+?))\n```$"
_FILE = r"(?<!\S)@(?P<file>[\w./~-]*\w\.[A-Za-z]\w*)\b(?!/)"
_ALL = "$ARGUMENTS"
_BY_NUMBER, _RUNNING = "arguments by number", "inserted shell output"
_EXPLAINED = {
    _ALL: "`$ARGUMENTS` stands for what the user wrote after the name.",
    _BY_NUMBER: "`$0` stands for the user's first argument, `$1` for the second, and so on.",
    _RUNNING: "Where a `!` stands before a command in backticks, run that command and use its output there.",
}


class _Translation:
    def __init__(self, names: Sequence[str], own: Placeholders) -> None:
        self.names, self.own, self.lacking = list(names), own, set[str]()
        named = "".join(rf"|\$(?P<n{index}>{re.escape(name)})\b" for index, name in enumerate(names))
        self.arguments = rf"(?P<escaped>\\\$(?=\d|ARGUMENTS))|\$ARGUMENTS\[(?P<index>\d{{1,3}})\]|\$ARGUMENTS{named}"
        self.arguments += r"|\$(?P<number>\d{1,3})(?!\w)"

    def of(self, text: str, pattern: str) -> str:
        parts, position = list[str](), 0
        for match in re.finditer(pattern, text, re.MULTILINE):
            parts += (self._inert(text[position : match.start()]), self._spelled(match))
            position = match.end()
        return "".join((*parts, self._inert(text[position:])))

    def _inert(self, text: str) -> str:
        """A space breaks up what is plain text in the source, and would be a placeholder for this agent."""
        own = self.own
        for opening in (own.shell and own.shell[0], own.file and own.file[0], own.arguments):
            if opening and len(opening) > 1 and opening != _ALL:
                text = text.replace(opening, f"{opening[0]} {opening[1:]}")
        return text if own.first_number is None else re.sub(r"\$(?=\d)", "$ ", text)

    def _spelled(self, match: re.Match[str]) -> str:
        own, group = self.own, match.lastgroup
        if group in ("shell", "block"):
            command = self.of(match[group], self.arguments)
            if own.shell and _fits(command, own.shell):
                return own.shell[0] + command + own.shell[1]
            self.lacking.add(_RUNNING)
            return match[0].replace(match[group], command)
        if group == "file":
            return own.file[0] + match[group] + own.file[1] if own.file else match[0]
        if group == "escaped":
            return "$" if own.first_number is None and own.arguments != _ALL else "$ "
        if group is None:
            self.lacking.update([_ALL] * (own.arguments is None))
            return own.arguments or _ALL
        number = int(match[group] if group in ("index", "number") else group[1:])
        self.lacking.update([_BY_NUMBER] * (own.first_number is None))
        return f"${number + (own.first_number or 0)}"


def _fits(command: str, around: tuple[str, str]) -> bool:
    depth = 0
    for character in command if around[1] == "}" else "":
        if (depth := depth + (character == "{") - (character == "}")) < 0:
            return False
    return depth == 0 and (around[1] == "}" or around[1] not in command)


def translated(body: str, names: Sequence[str], own: Placeholders) -> tuple[str, list[str]]:
    """The text for an agent, and what that leaves to the model. `names` are those of the arguments, in order."""
    translation = _Translation(names, own)
    text = translation.of(body, f"{_SHELL}|{_FILE}|{translation.arguments}")
    if not (lacking := [what for what in _EXPLAINED if what in translation.lacking]):
        return text, []
    notes = [_EXPLAINED[what] for what in lacking]
    notes += [f"The arguments are: {own.arguments}"] * bool(_BY_NUMBER in lacking and own.arguments)
    return f"{text.rstrip()}\n\n{' '.join(notes)}\n", [what for what in lacking if what != _ALL]


def in_reference_form(body: str, own: Placeholders) -> str:
    if first := own.first_number:
        body = re.sub(r"\$(\d{1,3})(?!\w)", lambda match: f"${max(int(match[1]) - first, 0)}", body)
    body = body.replace(own.arguments or _ALL, _ALL)
    if own.shell and own.shell[1] == "}":
        body = re.sub(re.escape(own.shell[0]) + r"((?:[^{}`\n]|\{[^{}`\n]*\})+)\}", r"!`\1`", body)
    if own.file and own.file[1]:
        body = re.sub(re.escape(own.file[0]) + r"([^\s{}]+)" + re.escape(own.file[1]), r"@\1", body)
    return body
