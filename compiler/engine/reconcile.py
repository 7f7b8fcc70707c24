"""From a site and a snapshot to that file's changes and its new ownership. Pure."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from ...schema.diagnostics import Diagnostic, error
from ...schema.frozen import frozen
from ...schema.stored.ownership import OwnedEntry, OwnedFile, Spot, as_leaf, stored_kind
from ...schema.values import (
    ABSENT,
    KeyPath,
    Value,
    dotted,
    flatten,
    is_element,
    is_list,
    is_map,
    lookup,
    same,
)
from ...targets.formats.document import Document
from ...targets.formats.edits import Prune, Put, Remove
from .claims import Entry, Leaf, Terms
from .clashes import last_key, shown_key
from .diff import Outcome, converge, converge_leaf, give_back, respelled, withdraw, withdraw_leaf
from .observe import Snapshot
from .plan import EntryChange, FileChange, Forcing, Watched
from .sites import Site


@frozen
class Reconciled:
    change: FileChange
    owned: OwnedFile | None
    diagnostics: list[Diagnostic]


def reconcile(
    site: Site, before: Snapshot, owner: str, terms_of: Callable[[str], Terms], forcing: Forcing, *, destroy: bool
) -> Reconciled:
    document = before.document
    claims = {
        path: respelled(claim, lookup(document.value, path)) if isinstance(claim, Entry) else claim
        for path, claim in site.claims.items()
    }
    site = replace(site, claims=claims)
    diagnostics = _reshaped(site, before) or _misshapen(claims, before)
    outcomes: list[Outcome] = []
    for path, claim in claims.items():
        holder, theirs = site.held.get(path, ("", None))
        if theirs is not None and not same(theirs.applied, claim.value):
            diagnostics.append(unequal_claims(owner, holder, path, before, claim.origin.terms))
            continue
        outcome = _converged(site, claim, theirs, document, force=forcing.covers(claim.origin.resource))
        outcomes.append(_labelled(outcome, site, claim.origin.terms, is_leaf=isinstance(claim, Leaf)))
        if outcome.change is not None and outcome.change.action == "conflict":
            diagnostics.append(_conflict(claim, outcome.change, before))
        elif isinstance(claim, Entry):
            diagnostics += claim.sense.remarks(path, outcome.defeating, before)
    for path, mine in site.owned.items():
        if path not in claims:
            outcome = _withdrawn(site, mine, lookup(document.value, path), destroy=destroy)
            outcomes.append(_labelled(outcome, site, terms_of(site.kind_of(mine)), is_leaf=mine.is_leaf))

    changes = tuple(outcome.change for outcome in outcomes if outcome.change is not None)
    containers = site.containers | {spot.path: spot for spot in containers_filled(document, changes)}
    change = FileChange(
        shown=site.names[0],
        agents=tuple(site.agents),
        before=before,
        entries=changes,
        watched=Watched.of(_owned_paths(site)),
        prunes=_prunes(changes, containers),
        disposable=site.created and not site.linked,
    )
    entries = [outcome.owned for outcome in outcomes if outcome.owned is not None]
    return Reconciled(change, _ownership(site, entries, containers, before.data is None), diagnostics)


def _converged(site: Site, claim: Entry | Leaf, theirs: OwnedEntry | None, document: Document, force: bool) -> Outcome:
    path, mine = claim.path, site.owned.get(claim.path)
    actual = lookup(document.value, path)
    basis = mine if mine is not None and mine.value is not None else theirs or mine or site.owed.get(path)
    if isinstance(claim, Leaf):
        outcome = converge_leaf(claim, basis, actual, document.spelling, force=force)
    else:
        # What only we write is ours, even if another machine wrote it, or the state has been lost.
        if (basis is None or basis.value is None) and (value := claim.sense.recognised(actual, claim.fields)):
            basis = (basis or OwnedEntry(path=path)).model_copy(update={"value": value})
        outcome = converge(claim, basis, actual, document.spelling, force=force)
    is_taken_on = basis is not mine and outcome.change is None
    return replace(outcome, change=EntryChange(path, "adopt", "manifest")) if is_taken_on else outcome


def _withdrawn(site: Site, mine: OwnedEntry, actual: Value, *, destroy: bool) -> Outcome:
    if mine.path in site.held or mine.path in (site.kept or ()):
        return Outcome(EntryChange(mine.path, "release", "manifest") if mine.value else None, None)
    if mine.is_leaf:
        return withdraw_leaf(mine, actual, "undo" if destroy else "manifest")
    if destroy or site.kept is not None:
        return give_back(mine, actual)
    return withdraw(mine, actual, parked=mine.path in site.parked)


def _labelled(outcome: Outcome, site: Site, terms: Terms, *, is_leaf: bool) -> Outcome:
    owned, kind = outcome.owned, stored_kind(terms.kind, site.format)
    if owned is not None and owned.kind != kind:
        owned = owned.model_copy(update={"kind": kind})
    return Outcome(outcome.change and replace(outcome.change, terms=terms, is_leaf=is_leaf), owned)


def containers_filled(document: Document, changes: Sequence[EntryChange]) -> list[Spot]:
    """The maps that these changes make, or are the first to fill."""
    puts = (edit.path for change in changes for edit in change.edits() if isinstance(edit, Put))
    parents = sorted({path[:depth] for path in puts for depth in range(len(path))})
    return [
        Spot(path=path, spelling=document.spelling(path))
        for path in parents
        if (value := lookup(document.value, path)) is ABSENT or value in (None, {}, [])
    ]


def unequal_claims(owner: str, holder: str, path: KeyPath, before: Snapshot, terms: Terms) -> Diagnostic:
    message = f"the manifests `{owner}` and {holder} both define `{last_key(path)}` in this file, and differently"
    return error("unequal-claims", message, terms.apart, before.locate(path))


def _conflict(claim: Entry | Leaf, change: EntryChange, before: Snapshot) -> Diagnostic:
    fields = ", ".join(dotted(each.field) for each in change.fields if each.field and each.cause == "unowned")
    message = f"`{change.path[-1]}` was set here outside agentform, and differs from the manifest"
    remedy = claim.origin.ways_out(claim.doc.agent)
    return error("conflict", f"{message} in {fields}" if fields else message, remedy, before.locate(change.path))


def _reshaped(site: Site, before: Snapshot) -> list[Diagnostic]:
    """Edits of one key and of a key within it could not both be made, or both be taken back."""
    leaving = {path for path, entry in site.owned.items() if path not in site.claims and entry.value is not None}
    pairs = ((leaving, site.claims), (site.claims, leaving)) if leaving else ()
    keys = {path[:n] for outer, inner in pairs for path in inner for n in range(1, len(path)) if path[:n] in outer}
    message = "`{}` cannot go from being set whole to being set in parts, or back, in one apply"
    remedy = "Take it out of the manifest and apply; then put it back in its new shape."
    return [error("reshaped", message.format(shown_key(key)), remedy, before.locate(key)) for key in sorted(keys)]


def _misshapen(entries: Iterable[KeyPath], before: Snapshot) -> list[Diagnostic]:
    parents = {(path[:depth], is_element(path[: depth + 1])) for path in entries for depth in range(1, len(path))}
    return [
        error(
            "bad-config", f"`{dotted(path)}` is not a {shape}", f"Make it a {shape}, or remove it.", before.locate(path)
        )
        for path, has_elements in sorted(parents)
        for shape, fits in [("list", is_list) if has_elements else ("map", is_map)]
        if (value := lookup(before.document.value, path)) not in (ABSENT, None) and not fits(value)
    ]


def _owned_paths(site: Site) -> Iterable[tuple[KeyPath, KeyPath]]:
    """A leaf is watched under its stored field, which saved plans have digested."""
    for path, claim in site.claims.items():
        yield from ((path, field) for field in (claim.fields if isinstance(claim, Entry) else flatten(as_leaf(None))))
    for path, entry in site.owned.items():
        if path not in site.claims or entry.applied != site.claims[path].value:
            yield from ((path, field) for field in ((), *flatten(entry.value or {})))


def _prunes(changes: Sequence[EntryChange], containers: dict[KeyPath, Spot]) -> tuple[Prune, ...]:
    """Above an entry only the maps that we made go; within it, any that our last key leaves empty."""
    paths = {
        edit.path[:depth]
        for change in changes
        for edit in change.edits()
        if isinstance(edit, Remove)
        for depth in range(len(edit.path))
        if depth > len(change.path) or (depth < len(change.path) and edit.path[:depth] in containers)
    }
    return tuple(Prune(path, containers[path].spelling if path in containers else None) for path in sorted(paths))


def _ownership(
    site: Site, entries: list[OwnedEntry], containers: dict[KeyPath, Spot], is_new: bool
) -> OwnedFile | None:
    if not entries:
        return None
    live = [entry for entry in entries if entry.value is not None]
    parents = {entry.path[:depth] for entry in live for depth in range(len(entry.path))}
    values = {entry.path: entry.value for entry in live}

    def in_use(path: KeyPath) -> bool:
        return path in parents or any(
            lookup(values.get(path[:depth]), path[depth:]) is not ABSENT for depth in range(len(path))
        )

    return OwnedFile(
        paths=tuple(sorted(site.names)),
        format=site.format,
        agents=tuple(sorted(site.agents)),
        created=bool(live) and (site.created or is_new),
        containers=tuple(containers[path] for path in sorted(containers) if in_use(path)),
        entries=tuple(sorted(entries, key=lambda entry: entry.path)),
    )
