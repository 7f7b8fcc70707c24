"""Desired, last applied and actual, to the changes of one entry or leaf. Pure: values in, values out."""

from collections.abc import Callable
from dataclasses import replace

from ...schema.frozen import frozen
from ...schema.stored.ownership import Original, OwnedEntry, Spot, as_leaf, leaf_in
from ...schema.values import (
    ABSENT,
    KeyPath,
    Value,
    as_written,
    flatten,
    is_element,
    is_list,
    is_map,
    lookup,
    nest,
    same,
)
from ...targets.formats.edits import Put, Remove, edited
from .claims import Entry, Fields, Leaf
from .plan import Cause, EntryChange, FieldChange

Spelling = Callable[[KeyPath], str | None]
"""How the actual file writes the value at a path."""


@frozen
class Outcome:
    change: EntryChange | None
    owned: OwnedEntry | None
    defeating: tuple[KeyPath, ...] = ()
    """Keys of others in our entry that work against the manifest."""


def respelled(claim: Entry, actual: Value) -> Entry:
    """In the spelling that the entry already has."""
    return claim if actual == claim.value else replace(claim, fields=claim.sense.respelled(claim.fields, actual))


def converge(claim: Entry, owned: OwnedEntry | None, actual: Value, spelling: Spelling, *, force: bool) -> Outcome:
    """Bring one entry to what the manifest says. The claim has been `respelled`."""
    last = None if owned is None else owned.value
    if last is not None and same(last, actual) and same(last, claim.value):
        return Outcome(None, owned)
    claim = _without_hand_written_elements(claim, last, actual)
    path, value = claim.path, claim.value
    ours = (value, last)
    adopted, original = (owned.adopted, owned.original) if owned else (False, None)

    if actual is ABSENT:
        cause = "manifest" if last is None else "drift" if same(last, value) else "both"
        whole = as_written(nest({**claim.fields, **_returning(claim, owned)}))
        change = EntryChange(path, "create", cause, (FieldChange((), ABSENT, whole, cause),), ours)
        # Nothing of the original is left in the file, so all of it will have to be put back.
        original = original and original.model_copy(update={"taken": (Spot(path=(), spelling=original.spelling),)})
        return Outcome(change, OwnedEntry(path=path, value=value, adopted=adopted, original=original))

    changes, defeating = _field_changes(claim, None if last is None else flatten(last), actual)
    if last is None:
        adopted, original = True, Original(value=actual, spelling=spelling(path))
    elif not changes and same(last, value):
        return Outcome(None, owned, defeating)

    cause = _overall([change.cause for change in changes])
    if cause == "unowned" and not force:
        return Outcome(EntryChange(path, "conflict", cause, changes, ours), owned)
    if original is not None and last is not None:
        touched = [*claim.fields, *(change.field for change in changes if change.cause == "unowned")]
        original = _updated(original, _not_ours(touched, flatten(last), actual), actual)
    original = original and _remembering(original, path, changes, spelling)
    now = OwnedEntry(path=path, value=value, adopted=adopted, original=original)
    if changes:
        return Outcome(EntryChange(path, "update", cause, changes, ours), now, defeating)
    return Outcome(EntryChange(path, "adopt", "manifest") if last is None else None, now, defeating)


def withdraw(owned: OwnedEntry, actual: Value, *, parked: bool = False) -> Outcome:
    """The manifest no longer has this entry, so all of it goes. Its original stays on record for `destroy`.

    A `parked` one is expected back, so the user's own keys in it are remembered too.
    """
    beside = _users_keys(owned, actual) if parked else None
    remembered = owned.model_copy(update={"value": None, "beside": beside}) if owned.original or beside else None
    if owned.value is None or actual is ABSENT:
        return Outcome(None, remembered)
    removal = FieldChange((), actual, ABSENT, "manifest")
    return Outcome(EntryChange(owned.path, "delete", "manifest", (removal,), (owned.value,)), remembered)


def give_back(owned: OwnedEntry, actual: Value) -> Outcome:
    """Undo our whole part in this entry: remove it if we made it, or else put back what was there."""
    path, original, ours = owned.path, owned.original, (owned.value,)
    if original is not None and actual is ABSENT:
        restore = FieldChange((), ABSENT, original.value, "undo", original.spelling)
        return Outcome(EntryChange(path, "create", "undo", (restore,), ours), None)
    if owned.value is None or actual is ABSENT:
        return Outcome(None, None)
    if not owned.adopted:
        return Outcome(EntryChange(path, "delete", "undo", (FieldChange((), actual, ABSENT, "undo"),), ours), None)
    changes = () if original is None else _restoring(original, flatten(owned.value), actual)
    return Outcome(EntryChange(path, "update" if changes else "release", "undo", changes, ours), None)


def converge_leaf(claim: Leaf, owned: OwnedEntry | None, actual: Value, spelling: Spelling, *, force: bool) -> Outcome:
    path, value = claim.path, claim.value
    last = ABSENT if owned is None or owned.value is None else owned.applied
    now = (owned or OwnedEntry(path=path)).model_copy(update={"value": as_leaf(value)})
    if last is ABSENT and actual is not ABSENT:
        now = now.model_copy(
            update={"adopted": True, "original": Original(value=as_leaf(actual), spelling=spelling(path))}
        )
    if same(actual, value):
        if last is not ABSENT:
            return Outcome(None, now)
        return Outcome(EntryChange(path, "adopt", "manifest"), now) if claim.adopts else Outcome(None, None)
    cause: Cause = "manifest" if same(actual, last) else "drift" if same(value, last) else "both"
    cause = "unowned" if last is ABSENT and actual is not ABSENT else cause
    action = "create" if actual is ABSENT else "conflict" if cause == "unowned" and not force else "update"
    change = EntryChange(path, action, cause, (FieldChange((), actual, value, cause),), (value, last))
    return Outcome(change, owned if action == "conflict" else now)


def withdraw_leaf(owned: OwnedEntry, actual: Value, cause: Cause) -> Outcome:
    """What was there before comes back. Whoever has changed the value has made it theirs."""
    if not same(actual, owned.applied):
        return Outcome(None, None)
    original = owned.original
    was = leaf_in(original.value) if original else actual if owned.adopted else ABSENT
    if same(was, actual):
        return Outcome(EntryChange(owned.path, "release", cause), None)
    field = FieldChange((), actual, was, "undo", original and original.spelling)
    return Outcome(EntryChange(owned.path, "delete" if was is ABSENT else "update", cause, (field,), (actual,)), None)


def _users_keys(owned: OwnedEntry, actual: Value) -> dict[str, Value] | None:
    if owned.value is None:
        return owned.beside
    # Where git has brought another machine's removal, the entry as we first saw it is all that is left.
    entry = owned.original.value if actual is ABSENT and owned.original else actual
    taken = [*flatten(owned.value)]
    if actual is ABSENT and owned.original:
        taken += [spot.path for spot in owned.original.taken if spot.path]
    fields = flatten(entry) if is_map(entry) else {}
    return nest({field: value for field, value in fields.items() if not any(_overlap(field, f) for f in taken)}) or None


def _returning(claim: Entry, owned: OwnedEntry | None) -> Fields:
    """The user's keys from before the entry was parked, less those that the manifest now speaks against."""
    if owned is None or owned.beside is None:
        return {}
    taken = [*claim.fields, *claim.sense.defeating(owned.beside, claim.fields)]
    return {f: value for f, value in flatten(owned.beside).items() if not any(_overlap(f, other) for other in taken)}


def _without_hand_written_elements(claim: Entry, last: Value, actual: Value) -> Entry:
    """An element that was there before we asked for it stays the user's, and so outlasts our policy."""
    elements = (field for field in claim.fields if is_element(field))
    theirs = {field for field in elements if lookup(actual, field) is True and lookup(last, field) is ABSENT}
    return replace(claim, fields={f: v for f, v in claim.fields.items() if f not in theirs}) if theirs else claim


def _overall(causes: list[Cause]) -> Cause:
    if "unowned" in causes:
        return "unowned"
    return causes[0] if len(set(causes)) == 1 else "both"


def _field_changes(
    claim: Entry, last: Fields | None, actual: Value
) -> tuple[tuple[FieldChange, ...], tuple[KeyPath, ...]]:
    """`last` is None for an entry that we never wrote."""
    if not is_map(actual):
        return (FieldChange((), actual, as_written(claim.value), "unowned" if last is None else "drift"),), ()
    changes = _settings(claim, last, actual)
    for field, was in (last or {}).items():
        if field in claim.fields or (now := lookup(actual, field)) is ABSENT or (was == {} and now != {}):
            continue
        if not any(_overlap(field, other) for other in (*claim.fields, *changes)):
            changes[field] = FieldChange(field, now, ABSENT, "manifest" if same(now, was) else "both")

    # What others added stays, and is only reported, unless this very change would turn it against the manifest.
    result = edited(actual, [Remove(f) if c.after is ABSENT else Put(f, c.after) for f, c in changes.items()])
    defeating = [key for key in claim.sense.defeating(result, claim.fields) if lookup(result, key) != {}]
    tolerated = claim.sense.defeating(actual, last) if defeating and last is not None else []
    for key in defeating:
        if key not in tolerated:
            changes = {field: change for field, change in changes.items() if not _overlap(field, key)}
            changes[key] = FieldChange(key, lookup(actual, key), ABSENT, "unowned")
    return tuple(changes.values()), tuple(key for key in defeating if key in tolerated)


def _settings(claim: Entry, last: Fields | None, actual: dict[str, Value]) -> dict[KeyPath, FieldChange]:
    changes: dict[KeyPath, FieldChange] = {}
    for field, wanted in claim.fields.items():
        now = lookup(actual, field)
        implied = claim.sense.implied(field, actual)
        meant = implied if now is ABSENT else now
        if same(meant, wanted) or (wanted == {} and is_map(now)):
            continue
        if (blocked := blocked_at(actual, field)) is not None:
            ours = last is not None and any(_overlap(blocked, other) for other in last)
            whole = as_written(lookup(claim.value, blocked))
            changes[blocked] = FieldChange(blocked, lookup(actual, blocked), whole, "both" if ours else "unowned")
            continue
        cause: Cause
        if last is None:
            cause = "manifest" if is_element(field) else "unowned"  # One more in a list displaces nothing.
        elif field in last:
            cause = "manifest" if same(meant, last[field]) else "drift" if same(wanted, last[field]) else "both"
        else:
            free = now is ABSENT or same(now, implied) or same(now, lookup(nest(last), field))
            cause = "manifest" if free else "unowned"
        changes[field] = FieldChange(field, now, wanted, cause)
    return changes


def blocked_at(actual: Value, field: KeyPath) -> KeyPath | None:
    """The parent of a field that is there but is no map, such as `env: []`."""
    for depth in range(1, len(field)):
        parent = lookup(actual, field[:depth])
        fits = is_list(parent) if is_element(field[: depth + 1]) else is_map(parent)
        if parent is not ABSENT and parent is not None and not fits:
            return field[:depth]
    return None


def _overlap(left: KeyPath, right: KeyPath) -> bool:
    shared = min(len(left), len(right))
    return left[:shared] == right[:shared]


def _not_ours(fields: list[KeyPath], last: Fields, actual: Value) -> list[KeyPath]:
    """Key by key, since a map such as `env` may hold both ours and the user's."""
    leaves: list[KeyPath] = []
    for field in fields:
        now = lookup(actual, field)
        leaves += flatten(now, field) if is_map(now) else [field]
    return [leaf for leaf in leaves if not any(_overlap(leaf, other) for other in last)]


def _updated(original: Original, fields: list[KeyPath], actual: Value) -> Original:
    """These fields were the user's until now, so what `destroy` owes is their latest value."""
    for field in fields:
        now = lookup(actual, field)
        we_removed = now is ABSENT and any(_overlap(field, spot.path) for spot in original.taken)
        if field and is_map(original.value) and not we_removed and not same(now, lookup(original.value, field)):
            value = edited(original.value, [Remove(field) if now is ABSENT else Put(field, now)])
            original = Original(value=value, taken=tuple(spot for spot in original.taken if spot.path != field))
    return original


def _remembering(original: Original, path: KeyPath, changes: tuple[FieldChange, ...], spelling: Spelling) -> Original:
    """Note how each field was written, the first time that we change it."""
    known = {spot.path for spot in original.taken}
    taken = [
        Spot(path=change.field, spelling=spelling(path + change.field) if same(change.before, was) else None)
        for change in changes
        if change.field not in known and (was := lookup(original.value, change.field)) is not ABSENT
    ]
    return original.model_copy(update={"taken": (*original.taken, *taken)})


def _restoring(original: Original, owned: Fields, actual: Value) -> tuple[FieldChange, ...]:
    spellings = {(): original.spelling, **{spot.path: spot.spelling for spot in original.taken}}
    fields: set[KeyPath] = set(owned)
    # A field that we gave up, and that has a value again, is the user's.
    fields.update(
        spot.path
        for spot in original.taken
        if lookup(actual, spot.path) in (ABSENT, {}) or any(_overlap(spot.path, field) for field in owned)
    )
    fields = {blocked_at(actual, field) or field for field in fields}
    if not (is_map(actual) and is_map(original.value)):
        fields = {()}
    return tuple(
        FieldChange(field, now, was, "undo", spellings.get(field))
        for field in sorted(fields)
        if not any(field[:depth] in fields for depth in range(len(field)))
        and not same(now := lookup(actual, field), was := lookup(original.value, field))
    )
