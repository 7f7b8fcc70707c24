"""The limits that a user can meet, with their values taken from the code."""

from importlib import import_module
from string import Formatter

from agentform.targets.formats.document import size_limit

from .markdown import table

_UNITS = {
    "bytes": ((2**30, "GiB"), (2**20, "MiB"), (2**10, "KiB")),
    "time": ((3600, "h"), (60, "min"), (1, "s")),
}

# In a value, {module.NAME} is that constant, and {module.NAME:bytes} or {module.NAME:time} gives it a unit.
_LIMITS = {
    "Files": {
        "The manifest": "{schema.loading.loader.MAX_MANIFEST_BYTES:bytes}",
        "Included files": "{schema.loading.layers.MAX_INCLUDED_FILES}, nested "
        "{schema.loading.layers.MAX_INCLUDE_DEPTH} deep",
        "Values that YAML aliases stand for": "{schema.loading.yaml_nodes.MAX_ALIAS_VALUES}",
        "An agent's file": f"{size_limit('json') >> 20} MiB of JSON; {size_limit('toml') >> 20} MiB of TOML or YAML",
        "Nesting": "{targets.formats.syntax.MAX_DEPTH} levels; {schema.loading.yaml_nodes.MAX_DEPTH} in YAML",
        "The lock, the state or a saved plan": "{schema.stored.format.MAX_STORED_BYTES:bytes}",
        "Standard input": "{cli.views.terminal.MAX_STDIN_BYTES:bytes}",
        "Instructions, with their imports": "{compiler.kinds.instructions.imports.SIZE_LIMIT:bytes}",
        "A subagent, command or rule": "{compiler.kinds.prompts.folders._SIZE_LIMIT:bytes}",
        "A plugin's JSON file": "{compiler.kinds.plugins.files.MAX_JSON_BYTES:bytes}",
        "A skill": "{compiler.workspace.trees.MAX_FILES} files and {compiler.workspace.trees.MAX_BYTES:bytes}",
        "Folders in a source of skills": "{compiler.kinds.skills.walk.MAX_FOLDERS}",
        "Files unpacked from a git source": "{compiler.sources.git_cache.MAX_REPOSITORY_FILES}",
        "Waiting for git": "{compiler.sources.fetch.ANSWER_SECONDS:time} for an answer, and "
        "{compiler.sources.fetch.TRANSFER_SECONDS:time} for a transfer",
        "History": "The last {compiler.apply.journal.KEPT_GENERATIONS} generations are kept, with "
        "{compiler.apply.journal.KEPT_BACKUP_BYTES:bytes} of backups",
        "A pull-request comment": "Cut after {cli.views.plan.markdown.MOST_BYTES} bytes",
    },
    "The gateway": {
        "One message": "{gateway.wire.frames.MAX_FRAME_BYTES:bytes}",
        "Pages of a server's list": "{gateway.upstream.server.MAX_PAGES}",
        "Requests in flight": "{gateway.front.connection.MAX_REQUESTS_IN_FLIGHT}",
        "Questions from a server in one call": "{gateway.upstream.session.MAX_INPUT_ROUNDS} rounds",
        "Calls that wait for an answer": "{gateway.front.rounds.MAX_PARKED}, for "
        "{gateway.front.rounds.PARKED_SECONDS:time} each",
        "Stopping a server": "Its input is closed, then come SIGTERM and SIGKILL, "
        "{gateway.upstream.child.GRACE_SECONDS:time} apart",
        "The whole text of cut results": "Kept for {gateway.chain.spill.KEPT_SECONDS:time}, up to "
        "{gateway.chain.spill.MAX_FILES} files and {gateway.chain.spill.MAX_TOTAL_BYTES:bytes}",
        "Output as TOON": "Above {gateway.chain.shaping._MAX_TOON_CHARACTERS} characters it is minified JSON",
        "A value shown under `access: ask`": "Cut after {gateway.chain.consent._MAX_VALUE} characters",
        "Results that the stagnation breaker compares": "Above {gateway.chain.breakers.stuck_text.MAX_TEXT} "
        "characters, only equal ones count as alike",
        "A page of a skill on demand": "{gateway.hub.skills._PAGE_BYTES} bytes",
        "Rows of usage counts": "Above {gateway.monitoring.usage_counts.MAX_ROWS}, the oldest are summed as `(other)`",
    },
    "Search": {
        "Results": "{gateway.hub.surfaces.DEFAULT_LIMIT} by default, and at most {gateway.hub.surfaces.MAX_LIMIT}",
        "A query": "The first {gateway.search.text.MAX_QUERY_LENGTH} characters count",
        "A description in a result": "Cut within {gateway.search.finding._MAX_DESCRIPTION} characters",
        "A regular expression": "{gateway.search.finding.REGEX_SECONDS:time}",
        "Waiting for servers to list their tools": "After {gateway.hub.listings.FILL_SECONDS:time} the rest are "
        "named as `missing`",
        "Waiting for tools to be embedded": "After {gateway.search.hybrid.WAIT_SECONDS:time} it searches by words",
        "Text that is embedded": "The first {gateway.search.embeddings._MAX_TOKENS} tokens",
        "Learned queries": "{gateway.search.lessons.MAX_LESSONS} for each manifest and person, kept for "
        "{gateway.search.lessons.MAX_DAYS} days",
    },
    "The shared gateway": {
        "A request's body": "{gateway.front.http.wire.MAX_BODY_BYTES:bytes} (413), sent within "
        "{gateway.front.http.wire.BODY_SECONDS:time} (408)",
        "Requests in flight": "{gateway.front.http.app.MAX_REQUESTS} (503)",
        "Streams of notifications": "{gateway.front.http.app.MAX_LISTENERS} (503)",
        "Sessions": "Above {gateway.front.http.sessions.MAX_SESSIONS}, the token's longest idle one ends",
        "An idle session": "{gateway.front.http.sessions.IDLE_SECONDS:time} (404)",
        "Running calls after SIGTERM": "{gateway.front.http.main.DRAIN_SECONDS:time}",
    },
}


def _value(reference: str, unit: str | None) -> str:
    module, _, name = reference.rpartition(".")
    number = getattr(import_module(f"agentform.{module}"), name)
    if not unit:
        return f"{number:,}"
    return next(f"{number // size:g} {word}" for size, word in _UNITS[unit] if number % size == 0)


def _filled(text: str) -> str:
    return "".join(plain + (_value(name, unit) if name else "") for plain, name, unit, _ in Formatter().parse(text))


def parts() -> dict[str, str]:
    sections = (
        f"## {title}\n\n" + table(("What", "Limit"), ((what, _filled(text)) for what, text in rows.items()))
        for title, rows in _LIMITS.items()
    )
    return {"limits": "\n\n".join(sections)}
