"""The names that a shell can complete. Nothing is started, and nothing is fetched."""

from collections.abc import Iterator

from ..compiler.workspace.host import Options
from ..compiler.workspace.workspace import open_manifest
from ..schema.diagnostics import Refusal
from ..targets.agents import AGENTS


def names(options: Options, kinds: tuple[str, ...]) -> list[str]:
    try:
        found = {name for kind, name in _all(options) if kind in kinds}
    except (Refusal, OSError):
        found = set(AGENTS if "agent" in kinds else ())
    return sorted(name for name in found if name.isprintable())


def _all(options: Options) -> Iterator[tuple[str, str]]:
    """Tools are those in the lock, and skills those that have been applied."""
    source, workspace = open_manifest(options)
    manifest = source.manifest
    yield from (("agent", name) for name in manifest.agents)
    yield from (("server", name) for name in manifest.servers)
    yield from (("hook", name) for name in manifest.hooks)
    for server, pins in workspace.lock_section.servers.items():
        yield from (("tool", f"{server}__{tool}") for tool in pins.tools)
    served = workspace.record.served
    for skill in (served and served.bundle and served.bundle.get("skills")) or ():
        yield "skill", skill["name"]
    for view in workspace.owns.views:
        if view.of_kind == "skills" and view.node is not None and view.node.kind != "file":
            yield "skill", view.path.rpartition("/")[2]
