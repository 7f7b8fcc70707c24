"""From a site and a snapshot to that file's changes and its new ownership. Pure."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ...schema.diagnostics import Diagnostic, error, warning
from ...schema.frozen import frozen
from ...schema.stored.ownership import OwnedEntry, OwnedFile, Spot
from ...schema.values import ABSENT, KeyPath, Value, dotted, element_of, flatten, lookup, nest, same
from ...targets.formats.document import Document
from ...targets.formats.edits import Prune, Put, Remove
from ...targets.runtime.entries import is_runtime_entry
from ...targets.servers.overrides import switched_off
from ..kinds.servers.claims import RULE, Claim
from .diff import Outcome, converge, give_back, respelled, withdraw
from .forcing import NO_FORCING, Forcing
from .observe import Snapshot
from .plan import EntryChange, FileChange, Watched
from .rule_diff import converge_rule, is_rule, withdraw_rule
from .sites import Site


@frozen
class Reconciled:
    change: FileChange
    owned: OwnedFile | None
    diagnostics: list[Diagnostic]


def reconcile(
    site: Site, before: Snapshot, owner: str, *, force: bool, destroy: bool, forcing: Forcing = NO_FORCING
) -> Reconciled:
    document = before.document
    claims = {path: respelled(claim, lookup(document.value, path)) for path, claim in site.claims.items()}
    site = replace(site, claims=claims)
    diagnostics = _misshapen(site.claims, before)
    outcomes: list[Outcome] = []
    for path, claim in site.claims.items():
        holder, theirs = site.held.get(path, ("", None))
        if theirs is not None and not same(theirs.value, nest(claim.fields)):
            diagnostics.append(unequal_claims(owner, holder, path, before))
            continue
        mine = site.owned.get(path)
        basis = mine if mine is not None and mine.value is not None else theirs or mine or site.owed.get(path)
        forced = force or forcing.covers(claim.resource)
        if basis is None or basis.value is None:
            basis = _recognised(claim, basis, lookup(document.value, path))
        if (RULE,) in claim.fields:
            outcome = converge_rule(claim, basis, lookup(document.value, path), force=forced)
        else:
            outcome = converge(claim, basis, lookup(document.value, path), document.spelling, force=forced)
        if basis is not mine and outcome.change is None:
            outcome = Outcome(EntryChange(path, "adopt", "manifest"), outcome.owned, outcome.defeating)
        outcomes.append(outcome)
        diagnostics += _remarks(claim, outcome, before)
    for path, mine in site.owned.items():
        if path in site.claims:
            continue
        if path in site.held:
            outcomes.append(Outcome(EntryChange(path, "release", "manifest") if mine.value else None, None))
        elif site.kept_by is not None and mine.value is not None and not is_runtime_entry(site.kept_by, mine.value):
            outcomes.append(Outcome(EntryChange(path, "release", "manifest"), None))
        elif is_rule(mine):
            outcomes.append(withdraw_rule(mine, lookup(document.value, path), destroy=destroy))
        elif destroy or site.kept_by is not None:
            outcomes.append(give_back(mine, lookup(document.value, path)))
        else:
            outcomes.append(withdraw(mine, lookup(document.value, path), parked=path in site.parked))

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


def _recognised(claim: Claim, remembered: OwnedEntry | None, actual: Value) -> OwnedEntry | None:
    """An entry that starts our runtime is ours, even if another machine wrote it, or the state has been lost."""
    dialect = claim.agent.dialect
    if claim.path[:-1] != claim.agent.key or not is_runtime_entry(claim.agent, actual):
        return remembered
    ours = {dialect.command, dialect.args, "type", *(field[0] for field in claim.fields)}
    value = {key: item for key, item in actual.items() if key in ours}
    return (remembered or OwnedEntry(path=claim.path)).model_copy(update={"value": value})


def containers_filled(document: Document, changes: Sequence[EntryChange]) -> list[Spot]:
    """The maps that these changes make, or are the first to fill."""
    puts = (edit.path for change in changes for edit in change.edits() if isinstance(edit, Put))
    parents = sorted({path[:depth] for path in puts for depth in range(len(path))})
    return [
        Spot(path=path, spelling=document.spelling(path))
        for path in parents
        if (value := lookup(document.value, path)) is ABSENT or value in (None, {}, [])
    ]


def unequal_claims(owner: str, holder: str, path: KeyPath, before: Snapshot) -> Diagnostic:
    message = f"the manifests `{owner}` and {holder} both define `{path[-1]}` in this file, and differently"
    remedy = "Keep that server in only one of them: remove it from the other, and apply that one first."
    if before.document.format == "markdown":
        remedy = "Give each manifest a `name` of its own; each then has its own block."
    return error("unequal-claims", message, remedy, before.locate(path))


def _conflict(claim: Claim, change: EntryChange, before: Snapshot) -> Diagnostic:
    fields = ", ".join(dotted(each.field) for each in change.fields if each.field and each.cause == "unowned")
    message = f"`{change.path[-1]}` was set here outside agentform, and differs from the manifest"
    resource = shlex.quote(claim.resource)
    keeping = f"these values, run `agentform import --only {resource} --prefer {claim.agent.id} --write`"
    if before.document.format == "markdown":
        keeping = "this text, move it into the source or out of the block"
    elif (RULE,) in claim.fields:
        keeping = "this rule, say the same in `policies`"
    remedy = (
        f"`agentform check` shows how. To keep {keeping}. "
        f"To take the manifest's, pass --overwrite {resource}, or --force for all; `agentform rollback` undoes that."
    )
    return error("conflict", f"{message} in {fields}" if fields else message, remedy, before.locate(change.path))


def _remarks(claim: Claim, outcome: Outcome, before: Snapshot) -> list[Diagnostic]:
    if outcome.change is not None and outcome.change.action == "conflict":
        return [_conflict(claim, outcome.change, before)]
    if claim.path[:-1] != claim.agent.key:
        return []
    name = claim.path[-1]
    keys = [claim.path + key for key in outcome.defeating] + before.document.overriders(claim.path)
    if (switch := switched_off(claim.agent, before.document.value, name)) is not None:
        keys.append(switch)
    return [
        warning(
            "defeated",
            f"`{dotted(key)}` keeps {claim.agent.id} from running `{name}` as the manifest says",
            "agentform did not write it, and leaves it. Remove it by hand, or say the same in the manifest.",
            before.locate(key),
        )
        for key in keys
    ]


def _misshapen(entries: Iterable[KeyPath], before: Snapshot) -> list[Diagnostic]:
    remedy = "Make it a map, or remove it."
    return [
        error("bad-config", f"`{dotted(path)}` is not a map", remedy, before.locate(path))
        for path in sorted(
            {entry[:depth] for entry in entries for depth in range(1, len(entry) - bool(element_of(entry)))}
        )
        if (value := lookup(before.document.value, path)) not in (ABSENT, None) and not isinstance(value, dict)
    ]


def _owned_paths(site: Site) -> Iterable[tuple[KeyPath, KeyPath]]:
    for path, claim in site.claims.items():
        yield from ((path, field) for field in claim.fields)
    for path, entry in site.owned.items():
        if path not in site.claims or entry.value != nest(site.claims[path].fields):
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
