"""An agent's rules about tools: single values that stand among the user's own, reconciled as entries of one field."""

from dataclasses import replace

from ...schema.stored.ownership import OwnedEntry
from ...schema.values import ABSENT, Value, is_map, same
from ..kinds.servers.claims import RULE, Claim
from .diff import Outcome, converge, give_back


def is_rule(owned: OwnedEntry) -> bool:
    return owned.value is not None and RULE in owned.value


def converge_rule(claim: Claim, owned: OwnedEntry | None, actual: Value, *, force: bool) -> Outcome:
    if owned is None and same(actual, claim.fields[RULE,]):
        return Outcome(None, None)  # It was written by hand, and must outlast our policy.
    return _unwrapped(converge(claim, owned, _wrapped(actual), lambda _: None, force=force))


def withdraw_rule(owned: OwnedEntry, actual: Value, *, destroy: bool) -> Outcome:
    if not same(_wrapped(actual), owned.value):
        return Outcome(None, None)  # Whoever changed it has made it theirs.
    outcome = _unwrapped(give_back(owned, _wrapped(actual)))
    return outcome if destroy or outcome.change is None else Outcome(replace(outcome.change, cause="manifest"), None)


def _wrapped(actual: Value) -> Value:
    return ABSENT if actual is ABSENT else {RULE: actual}


def _unwrapped(outcome: Outcome) -> Outcome:
    def bare(value: Value) -> Value:
        return value.get(RULE, value) if is_map(value) else value

    if outcome.change is None:
        return outcome
    fields = (
        replace(each, field=(), before=bare(each.before), after=bare(each.after)) for each in outcome.change.fields
    )
    return replace(outcome, change=replace(outcome.change, fields=tuple(fields)))
