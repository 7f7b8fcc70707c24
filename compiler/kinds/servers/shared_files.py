"""Listed agents whose servers are in one map of one file, where each entry has to serve them all."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ....schema.values import KeyPath, Value, same
from ...engine.claims import Entry
from ...workspace.host import real
from .entries import Target


def by_file(targets: Iterable[Target]) -> list[list[Target]]:
    groups: dict[tuple[Path, KeyPath], list[Target]] = {}
    for target in targets:
        groups.setdefault((real(target.path), target.agent.mcp.key), []).append(target)
    return list(groups.values())


def unite_entries(group: Sequence[Target], name: str) -> None:
    """Give the group's claims on one of the runtime's entries the same fields, if one entry can serve all."""
    named = [(each, c) for each in group for c in each.claims if isinstance(c, Entry) and c.path[-1] == name]
    if len(named) > 1 and (fields := _united(named)) is not None:
        for target, claim in named:
            target.claims[target.claims.index(claim)] = replace(claim, fields=fields)


def _united(claims: Sequence[tuple[Target, Entry]]) -> dict[KeyPath, Value] | None:
    dialects = [target.agent.mcp.dialect for target, _ in claims]
    forms = {dialect.references and dialect.references.form for dialect in dialects}
    fields: dict[KeyPath, Value] = {}
    for target, claim in claims:
        for path, value in claim.fields.items():
            # An agent would take another's reference for text, and pass that on in place of the variable.
            if path[0] == target.agent.mcp.dialect.env and len(forms) > 1:
                return None
            if same(fields.setdefault(path, value), value):
                continue
            if path != ("type",) or "stdio" not in (value, fields[path]):
                return None
            fields[path] = "stdio"
    return fields
