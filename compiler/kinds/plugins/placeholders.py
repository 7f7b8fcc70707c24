"""What `${CLAUDE_PLUGIN_ROOT}` and its like stand for, in the plugins of the agents' own formats."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from ....gateway.bundle import PROJECT_VARIABLE
from ....schema.frozen import frozen
from ....schema.references import EnvRef, Text, join_text

_ROOT = r"(?:(?:CLAUDE|CODEX|CURSOR|DROID|COPILOT)_)?PLUGIN_ROOT|extensionPath"
_DATA = r"(?:(?:CLAUDE|CODEX|COPILOT)_)?PLUGIN_DATA"
_PROJECT = ("CLAUDE_PROJECT_DIR", "workspacePath", "workspaceFolder")
_IN_SERVERS = re.compile(r"\$\{(?:env:)?([\w./]+)(?::-([^}]*))?\}", re.ASCII)
# Without a brace or a vendor's prefix, it is a variable that the text's own script sets.
_IN_PROSE = re.compile(rf"\$\{{(?:({_ROOT})|{_DATA})(?::-[^{{}}]*)?\}}|\$CLAUDE_PLUGIN_(?:(ROOT)|DATA)\b")
_UPWARD = re.compile(r"(?<![\w/.}])(?:\.\./)+\w[\w./-]*[\w/]")


@frozen
class Placeholders:
    folder: Path
    """The plugin's, which `root` spells."""
    root: str
    data: str
    options: Mapping[str, str | None]
    """The defaults of the values that the plugin asks its user for."""
    tools: Mapping[str, str]
    """The starts of its servers' tool names, as Claude Code gives them to a plugin and as they are here."""

    def in_server(self, text: str) -> Text:
        parts: list[str | EnvRef] = []
        position = 0
        for match in _IN_SERVERS.finditer(text):
            parts += (text[position : match.start()], self._value(match[1], match[2]) or match[0])
            position = match.end()
        return join_text([*parts, text[position:]])

    def in_prose(self, text: str) -> str:
        text = _IN_PROSE.sub(lambda match: self.root if match[1] or match[2] else self.data, text)
        for theirs, ours in self.tools.items():
            text = re.sub(rf"{re.escape(theirs)}(?=__|(?![\w-]))", ours, text)
        return text

    def in_skill(self, text: str, folder: Path) -> str:
        """An agent sees the skill apart from its plugin, so paths that lead out of the skill are written in full."""

        def in_full(match: re.Match[str]) -> str:
            path = Path(os.path.normpath(folder / match[0]))
            if not (path.is_relative_to(self.folder) and os.path.exists(path)):
                return match[0]
            return "/".join((self.root, *path.relative_to(self.folder).parts)) + "/" * match[0].endswith("/")

        return self.in_prose(_UPWARD.sub(in_full, text.replace("${CLAUDE_SKILL_DIR}/../", "../")))

    def _value(self, name: str, default: str | None) -> str | EnvRef | None:
        if re.fullmatch(_ROOT, name):
            return self.root
        if re.fullmatch(_DATA, name):
            return self.data
        if name in ("/", "pathSeparator"):
            return os.sep
        if name in _PROJECT:
            return EnvRef(PROJECT_VARIABLE)
        if option := re.fullmatch(r"user_config\.(\w+)", name):
            return EnvRef(f"CLAUDE_PLUGIN_OPTION_{option[1].upper()}", self.options.get(option[1], default))
        return EnvRef(name, default) if name.isidentifier() else None


def spelled(folder: Path, home: Path, project: Path | None) -> str:
    """A project's files reach other machines, so there a path starts at the project or the home where it can."""
    for prefix, start in ((".", project), ("~", home)) if project else ():
        if folder.is_relative_to(start):
            return "/".join((prefix, *folder.relative_to(start).parts))
    return folder.as_posix()
