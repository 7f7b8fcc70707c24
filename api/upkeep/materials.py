"""The files that a manifest takes from other people, by the resource that they make."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from ...compiler.kinds.kind import Context
from ...compiler.kinds.plugins.gather import load_plugin
from ...compiler.kinds.plugins.marketplaces import Finder
from ...compiler.kinds.skills.skill import Skill
from ...compiler.workspace.host import real
from ...compiler.workspace.trees import read_tree
from ...schema.frozen import frozen
from ...schema.manifest.model import PROMPT_KINDS
from .outdated import git_sources

MOST_BYTES = 4 * 1024 * 1024


@frozen
class Material:
    resource: str
    pins: frozenset[str]
    """Those that decide its content. None do for a local folder."""
    files: Mapping[str, Path]
    hooks: tuple[str, ...] = ()
    """The command lines of a plugin's hooks, if the manifest lets them run."""


def materials(context: Context) -> Iterator[Material]:
    """Of a context that has been gathered without errors."""
    manifest, finder = context.source.manifest, Finder(context.locator)
    pins = {keys: {context.locator.remote(entry, keys).pin} for keys, entry in git_sources(manifest)}
    by_origin: dict[str, set[str]] = {}
    plugins = [load_plugin(finder, index) for index in range(len(manifest.plugins))]
    for index, (located, plugin) in enumerate(plugins):
        by_origin[plugin.origin] = pins.setdefault(("plugins", index), set())
        by_origin[plugin.origin].update(filter(None, [located.pin]))
    parts: list[Material] = []
    skills: list[Skill] = list(context.gathered_by("skills"))
    for skill in skills:
        held_by = by_origin.get(skill.origin, ()) if skill.bundled else filter(None, [skill.pin])
        files = {name: skill.folder / name for name in skill.tree.files}
        parts.append(Material(f"skills/{skill.name}", frozenset(held_by), files))
    for kind in PROMPT_KINDS:
        for each in context.gathered_by(kind):
            files = {each.file.name: each.file}
            parts.append(Material(f"{kind}/{each.prompt.name}", frozenset(pins.get(each.keys, ())), files))
    yield from parts
    listed = {real(path) for part in parts for path in part.files.values()}
    for entry, (_, plugin) in zip(manifest.plugins, plugins, strict=True):
        # A hook or a server may run any file of its plugin.
        names = read_tree(plugin.root, within=plugin.bounds).files if plugin.hooks or plugin.servers else ()
        files = {name: plugin.root / name for name in names if real(plugin.root / name) not in listed}
        hooks = tuple(f"{each['event']}: {each['line']}" for each in plugin.hooks if entry.hooks)
        yield Material(f"plugins/{plugin.name}", frozenset(by_origin[plugin.origin]), files, hooks)


def text_of(data: bytes) -> str | None:
    """None for what is no text. A stray byte must not hide the rest, so only a NUL near the start counts."""
    return None if b"\0" in data[:1024] else data.decode("utf-8-sig", errors="replace")
