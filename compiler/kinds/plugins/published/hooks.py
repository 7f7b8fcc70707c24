"""A plugin's hooks. They run its code unasked, and so only where the manifest says `hooks: true`."""

import os
import re
from collections.abc import Iterator

from .....schema.diagnostics import Diagnostic
from .....schema.manifest.hooks import LONGEST_HOOK
from .....schema.values import Value, is_map
from .....targets.agents import REFERENCE_AGENT
from ...hooks.reading import handlers
from ..files import losing, read_json
from ..layouts import Declaration
from ..servers import Installation


def read_hooks(
    declared: Declaration, plugin: Installation, warnings: list[Diagnostic], left: list[str]
) -> Iterator[dict[str, Value]]:
    """As the runtime reads them. What it cannot run is added to `left`."""
    tables: dict[object, Value] = {}
    with losing(f"the hooks of plugin `{plugin.name}` are disabled", "plugin-hooks-disabled", warnings):
        paths = [path for name in ("hooks/hooks.json", "hooks.json") if os.path.lexists(path := declared.root / name)]
        for index, (file, value) in enumerate(declared.values("hooks")):
            if is_map(value):
                tables[index] = value
            else:
                paths.append(declared.path(file, "hooks", value))
        tables |= {path: read_json(path, declared.bounds).value for path in paths}
    env = {
        "CLAUDE_PLUGIN_ROOT": str(plugin.root),
        "PLUGIN_ROOT": str(plugin.root),
        "CLAUDE_PLUGIN_DATA": str(plugin.data),
    }
    found = (
        each
        for table in tables.values()
        if (hooks := REFERENCE_AGENT.hooks)
        for each in handlers(table.get("hooks", table), hooks)
    )
    for number, (own_event, event, matcher, handler) in enumerate(found, 1):
        line, timeout = handler.get("command"), handler.get("timeout")
        if (
            event is None
            or not isinstance(line, str)
            or not _is_pattern(matcher)
            or handler.keys() & {"if", "args", "asyncRewake"}
        ):
            if (what := f"a {own_event} hook that only Claude Code can run") not in left:
                left.append(what)
            continue
        seconds = min(timeout, LONGEST_HOOK) if isinstance(timeout, int | float) and timeout > 0 else 60
        row = {"name": f"{plugin.name}/{number}", "event": event, "line": line, "timeout": seconds, "env": env}
        yield row | ({"matcher": matcher} if matcher else {})


def _is_pattern(matcher: str | None) -> bool:
    try:
        return bool(re.compile(matcher or ""))
    except re.error:
        return False
