"""Cut the faulty parts out of a manifest's data, so that later checks find new errors and no echoes of these."""

from collections import defaultdict
from collections.abc import Iterable

from ..manifest.checks import leaves
from ..manifest.fields import is_null
from ..manifest.model import VERSION
from ..manifest.problems import Keys, Problem
from ..values import Value, is_map
from .layers import vars_used

# Without one of these a server would reach agents, or use a transport, that its writer did not intend.
_DECIDING_KEYS = ("command", "url", "transport", "enabled", "agents", "when")
_ANY_VAR = "*"
# A part of one of these would distribute other skills than its writer meant.
_WHOLE_SECTIONS = ("skills", "plugins", "policies", "subagents", "commands", "rules")


def keep_valid(data: dict[str, Value], errors: Iterable[Problem]) -> None:
    """Change `data` in place."""
    lost_vars: set[str] = set()
    for problem in errors:
        cut = _part_to_cut(problem)
        lost_vars.update(_vars_lost(cut, problem))
        _cut(data, cut, keep_name=len(cut) == 2 and cut[0] in ("agents", "profiles") and not problem.on_key)
    data["version"] = VERSION
    if is_map(servers := data.get("servers")):
        data["servers"] = {name: server for name, server in servers.items() if not is_null(server)}
    if lost_vars:
        _cut_users(data, lost_vars)


def _part_to_cut(problem: Problem) -> Keys:
    keys = problem.keys
    stray_key = problem.code == "unknown-key"
    if keys and keys[0] in _WHOLE_SECTIONS:
        return keys[:1]
    if keys[:1] == ("servers",):
        return keys if stray_key and len(keys) == 3 and problem.meant not in _DECIDING_KEYS else keys[:2]
    depth = {"vars": 2, "agents": 3, "profiles": 4}.get(str(keys[0]), 1) if keys else 0
    return keys if stray_key else keys[:depth]


def _vars_lost(cut: Keys, problem: Problem) -> list[str]:
    match cut:
        case ("vars", name) | ("profiles", _, "vars", name):
            return [str(name)]
        case ("vars",) | ("profiles", *_):
            return [_ANY_VAR]
        case _:
            return [_ANY_VAR] if problem.meant in ("vars", "profiles") else []


def _cut(data: Value, keys: Keys, *, keep_name: bool = False) -> None:
    for key in keys[:-1]:
        data = data.get(key) if is_map(data) and isinstance(key, str) else None
    if keys and is_map(data) and (last := str(keys[-1])) in data:
        if keep_name:
            data[last] = None
        else:
            del data[last]


def _cut_users(data: dict[str, Value], lost: set[str]) -> None:
    """Also cut the vars, paths and servers that need a lost var, directly or through others."""
    users: defaultdict[str, list[Keys]] = defaultdict(list)
    for keys, text in leaves(data):
        for name in vars_used(text):
            users[name].append(keys[:2] if keys[0] == "servers" else keys[:1] if keys[0] in _WHOLE_SECTIONS else keys)
    if _ANY_VAR in lost:
        lost |= users.keys() - (data["vars"] if is_map(data.get("vars")) else ())
    pending = list(lost)
    while pending:
        for keys in users.pop(pending.pop(), []):
            _cut(data, keys)
            if keys[0] in ("vars", "profiles"):
                pending.append(str(keys[-1]))
