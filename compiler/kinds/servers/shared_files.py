"""Listed agents whose servers are in one map of one file, where each entry has to serve them all."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ....schema.values import KeyPath, Value, same
from ...workspace.host import real
from .claims import Claim, Target


def by_file(targets: Iterable[Target]) -> list[list[Target]]:
    groups: dict[tuple[Path, KeyPath], list[Target]] = {}
    for target in targets:
        groups.setdefault((real(target.path), target.agent.key), []).append(target)
    return list(groups.values())


def unite_entries(group: Sequence[Target], name: str) -> None:
    """Give the group's claims on one of the runtime's entries the same fields, if one entry can serve all."""
    claims = [claim for target in group for claim in target.claims if claim.path == (*target.agent.key, name)]
    if len(claims) > 1 and (fields := _united(claims)) is not None:
        for target in group:
            target.claims[:] = [replace(each, fields=fields) if each in claims else each for each in target.claims]


def _united(claims: Sequence[Claim]) -> dict[KeyPath, Value] | None:
    dialects = [claim.agent.dialect for claim in claims]
    forms = {dialect.references and dialect.references.form for dialect in dialects}
    fields: dict[KeyPath, Value] = {}
    for claim in claims:
        for path, value in claim.fields.items():
            # An agent would take another's reference for text, and pass that on in place of the variable.
            if path[0] == claim.agent.dialect.env and len(forms) > 1:
                return None
            if same(fields.setdefault(path, value), value):
                continue
            if path != ("type",) or "stdio" not in (value, fields[path]):
                return None
            fields[path] = "stdio"
    return fields
