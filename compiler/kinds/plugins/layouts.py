"""Where the agents' own plugin formats keep things, and what such a plugin declares."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from ....schema.diagnostics import Location
from ....schema.frozen import frozen
from ....schema.secrets import quoted_name
from ....schema.values import Value, is_list
from ...workspace.host import real
from .files import Invalid, JsonFile

METADATA_NAME = "plugin.json"
AGENTS_METADATA = (
    ".claude-plugin/plugin.json",
    ".codex-plugin/plugin.json",
    ".cursor-plugin/plugin.json",
    ".github/plugin/plugin.json",
    ".factory-plugin/plugin.json",
    ".plugin/plugin.json",
    "gemini-extension.json",
    "qwen-extension.json",
)
"""A plugin may have one for each agent. The first counts."""
SERVER_FILES = (".mcp.json", "mcp.json")

_UNDELIVERED = {
    "LSP servers": (("lspServers",), (".lsp.json",)),
    "ChatGPT apps": (("apps",), (".app.json",)),
    "output styles": (("outputStyles",), ("output-styles",)),
    "themes": (("themes",), ("themes",)),
    "monitors": (("monitors",), ("monitors/monitors.json",)),
    "channels": (("channels",), ()),
    "workflows": (("workflows",), ("workflows",)),
    "rules": (("rules",), ("rules",)),
    "a context file": (("contextFileName",), ()),
    "tool policies": (("excludeTools",), ("policies",)),
    "settings": ((), ("settings.json",)),
    "programs for PATH": ((), ("bin",)),
    "the plugins that it depends on": (("dependencies",), ()),
}
"""For each, the keys that declare it and the paths where it is found without them."""


def metadata_in(folder: Path) -> list[Path]:
    return [folder / name for name in (*AGENTS_METADATA, METADATA_NAME) if os.path.lexists(folder / name)]


def has_parts(folder: Path) -> bool:
    """Whether it can be a plugin without any metadata."""
    usual = ("skills", "commands", "agents", "SKILL.md", SERVER_FILES[0], "hooks/hooks.json", ".lsp.json")
    return any(os.path.lexists(folder / name) for name in usual)


@frozen
class Declaration:
    """A plugin's metadata and its entry in a marketplace, either of which may be missing."""

    root: Path
    bounds: Path
    """The real folder that no link may leave: the plugin's, or that of the marketplace which holds it."""
    files: Sequence[JsonFile]

    def text(self, key: str) -> str | None:
        return next((value for _, value in self.values(key) if isinstance(value, str)), None)

    def values(self, key: str) -> Iterator[tuple[JsonFile, Value]]:
        """One value or a list of them, from each file."""
        for file in self.files:
            if (value := file.value.get(key)) is not None:
                yield from ((file, each) for each in (value if is_list(value) else [value]))

    def path(self, file: JsonFile, key: str, written: Value) -> Path:
        """Raises `Invalid`, unless it names something in the plugin."""
        if not isinstance(written, str) or "\0" in written:
            file.fail((key,), f"`{key}` holds something other than a path", 'Write "./folder", or a list of such.')
        path = Path(os.path.normpath(self.root / written.replace("\\", "/").removeprefix("${CLAUDE_PLUGIN_ROOT}/")))
        if not real(path).is_relative_to(self.bounds):
            file.fail((key,), f"{quoted_name(written)} leads out of the plugin", "Keep it inside, links included.")
        if not os.path.exists(path):
            file.fail((key,), f"{quoted_name(written)} does not exist", "Correct the path, or remove it.")
        return path

    def undelivered(self) -> list[str]:
        found = [
            what
            for what, (keys, paths) in _UNDELIVERED.items()
            if any(value for key in keys for _, value in self.values(key))
            or any(os.path.lexists(self.root / path) for path in paths)
        ]
        is_extension = any(file.path.name.endswith("-extension.json") for file in self.files)
        implied = ["a context file"] * (is_extension and os.path.lexists(self.root / "GEMINI.md"))
        return list(dict.fromkeys(found + implied))


def listed(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError as problem:
        raise unreadable(folder, problem) from None


def unreadable(path: Path, problem: OSError) -> Invalid:
    return Invalid(f"cannot read {path.name}: {problem.strerror}", "Check its permissions.", Location(str(path)))
