"""A new server's entry in the manifest's words, so that what agents spell differently can be shown once."""

import re
from collections.abc import Iterator

from ....compiler.report.shapes import EntryReport, FieldReport
from ....schema.values import Value, each_text, is_list
from ....targets.servers.respelling import type_key
from ....targets.spec.agent import McpAgent
from ....targets.spec.dialect import Dialect

LAUNCH = ("command", "args", "url")
_MOST_PASSED = 3


def in_common_words(agent: McpAgent, entry: EntryReport) -> list[FieldReport]:
    """Its fields. One that the manifest has no word for keeps the agent's, so nothing is hidden."""
    fields: list[tuple[list[str], Value]] = []
    for field in entry["fields"]:
        if not _goes_without_saying(agent, entry["name"], field["field"], field.get("after")):
            fields += _translated(
                agent.mcp.dialect, field["field"], _with_references(agent.mcp.dialect, field.get("after"))
            )
    passed = [each for each in fields if each[0][:-1] == ["env"] and each[1] == f"${{{each[0][-1]}}}"]
    if len(passed) > _MOST_PASSED:
        fields = [*(each for each in fields if each not in passed), (["env"], [path[-1] for path, _ in passed])]
    return [{"field": path, "action": "add", "cause": entry["cause"], "after": value} for path, value in fields]


def _goes_without_saying(agent: McpAgent, name: str, path: list[str], value: Value) -> bool:
    dialect = agent.mcp.dialect
    usual: dict[str | None, list[Value]] = {
        type_key(agent): [dialect.types.get("stdio"), dialect.types.get("http")],
        dialect.name: [name],
        dialect.args: [[]],
        dialect.env: [{}],
    }
    if dialect.switch is not None:
        usual[dialect.switch.key] = [dialect.switch.on]
    return len(path) == 1 and value in usual.get(path[0], ())


def _translated(dialect: Dialect, path: list[str], value: Value) -> Iterator[tuple[list[str], Value]]:
    key, rest, forwarding = path[0] if path else "", path[1:], dialect.forwarding
    if key == dialect.command and is_list(value) and value:
        yield ["command"], value[0]
        yield from [(["args"], value[1:])] if value[1:] else []
    elif dialect.timeout and key == dialect.timeout.key and isinstance(value, int | float):
        yield ["timeout"], f"{value / (1000 if dialect.timeout.unit == 'milliseconds' else 1):.10g}s"
    elif forwarding and key == forwarding.env and is_list(value):
        yield from ((["env", str(name)], f"${{{name}}}") for name in value)
    elif forwarding and key == forwarding.headers:
        yield ["headers", *rest], f"${{{value}}}"
    elif forwarding and key == forwarding.bearer:
        yield ["headers", "Authorization"], f"Bearer ${{{value}}}"
    else:
        words = {getattr(dialect, word): word for word in (*LAUNCH, "env", "cwd", "headers")}
        yield [(words | {dialect.http_url: "url"}).get(key, key), *rest] if path else [], value


def _with_references(dialect: Dialect, value: Value) -> Value:
    if dialect.references is None:
        return value
    pattern = re.escape(dialect.references.form).replace("NAME", r"(\w+)")
    return each_text(value, lambda text: re.sub(pattern, r"${\1}", text))
