"""Recording what an import saw as last applied."""

from dataclasses import replace

from .....schema.secrets import MASK
from .....schema.stored.ownership import Original, OwnedEntry
from .....schema.values import ABSENT, KeyPath, Value, dotted, flatten, is_map, lookup, nest, same
from .....targets.formats.document import Document
from .....targets.servers.reading.entry import NotPortable, ReadServer
from .....targets.servers.reading.text import in_current_words
from .....targets.spec.agent import McpAgent
from ....engine.diff import converge, respelled
from ....report.masking import strings
from ..claims import Claim


def adopted_entry(claim: Claim | None, document: Document, read: ReadServer) -> OwnedEntry:
    """Raises `NotPortable` if the next apply would change more than secrets."""
    if claim is None:
        raise NotPortable("it is turned off, and agentform would remove it from this agent's file")
    actual = lookup(document.value, claim.path)
    claim = respelled(claim, actual)
    # What the entry says in older words is recorded as it stands, for the next apply to reword.
    now = {field: lookup(actual, field) for field in claim.fields}
    equal = {f: v for f, v in now.items() if same(in_current_words(claim.agent.mcp.dialect, v), claim.fields[f])}
    claim = replace(claim, fields={**claim.fields, **equal})
    outcome = converge(claim, None, actual, document.spelling, force=False)
    changed = [each.field for each in outcome.change.fields] if outcome.change else []
    if not changed and outcome.owned is not None:
        return outcome.owned
    if not read.pasted:
        raise NotPortable(f"agentform would write {', '.join(f'`{dotted(each)}`' for each in changed)} differently")
    # What is to be replaced is ours, but its value may be the secret, and so only the original holds it.
    agreed = {field: value for field, value in claim.fields.items() if field not in changed}
    replaced = {field: MASK for field in _modelled(claim, actual, read) if field not in agreed}
    fields = {f: v for f, v in agreed.items() if lookup(actual, f) is not ABSENT} | replaced
    original = Original(value=actual, spelling=document.spelling(claim.path))
    return OwnedEntry(path=claim.path, value=nest(fields), adopted=True, original=original, pasted=tuple(read.pasted))


def yielding(owned: OwnedEntry, claim: Claim | None, document: Document) -> OwnedEntry:
    """Also owns what stands in the way of another definition, so that the next apply needs no --force."""
    if claim is None:
        return owned
    actual = lookup(document.value, claim.path)
    change = converge(respelled(claim, actual), owned, actual, document.spelling, force=False).change
    fields = flatten(owned.value or {})
    for each in change.fields if change else ():
        if each.cause == "unowned":
            leaves = flatten(each.before, each.field) if is_map(each.before) else {each.field: each.before}
            # A project's lock is committed, and these values have not been searched for secrets.
            fields |= {path: MASK if any(strings(value)) else value for path, value in leaves.items()}
    return owned.model_copy(update={"value": nest(fields)})


def is_edited(agent: McpAgent, owned: OwnedEntry, actual: Value) -> bool:
    """Whether a field that we own has another value than we gave it. Until an apply, `MASK` stands for any."""
    return any(
        value != MASK and not same(value, agent.mcp.implied.get(field, ABSENT) if now is ABSENT else now)
        for field, value in flatten(owned.value or {}).items()
        for now in [lookup(actual, field)]
    )


def _modelled(claim: Claim, actual: dict[str, object], read: ReadServer) -> list[KeyPath]:
    """The fields that the manifest now speaks for."""
    permissions = claim.agent.mcp.permissions
    rules = [place.path[:1] for place in permissions.places.values()] + [(permissions.allow_list or "",)]
    theirs = [*read.left, *(rules if permissions.prefix is None else ())]
    return [
        field
        for field, value in flatten(actual).items()
        if field in claim.fields
        or not (
            value in (None, [], {})
            or same(value, claim.agent.mcp.implied.get(field, ABSENT))
            or any(field[: len(key)] == key for key in theirs)
        )
    ]
