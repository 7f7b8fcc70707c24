"""What an included file, or the local file, may not say."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..diagnostics import Diagnostic, error
from ..manifest.checks import check_manifest, leaves
from ..manifest.fields import VAR_NAME, is_null
from ..manifest.problems import Keys, Problem, subject
from ..values import Value, is_map, lookup
from .layers import Layer, Origin, agents_by_id

_LOCAL_SKILL_KEYS = ("mode", "archive")


def without_refused_keys(layer: Layer, *, in_project: bool) -> tuple[Layer, list[Diagnostic]]:
    if layer.role == "manifest":
        return layer, []
    refused: dict[Keys, str] = dict.fromkeys((("name",), ("scope",)), "only the manifest itself says that")
    data = dict(layer.data)
    if layer.role == "local":
        reason = "it would make the lock, or a project's skills, differ between machines"
        refused |= {("include",): "only shared files include others", ("plugins",): reason}
        if is_map(skills := data.get("skills")) and not in_project:
            refused |= {("skills", key): reason for key in skills if key not in _LOCAL_SKILL_KEYS}
            data["skills"] = dict(skills)
        else:
            refused[("skills",)] = reason
    found: list[Diagnostic] = []
    for keys, reason in refused.items():
        if not is_null((data["skills"] if len(keys) == 2 else data).pop(str(keys[-1]), None)):
            message = f"{subject(keys)} cannot be set in {'the local' if layer.role == 'local' else 'an included'} file"
            at = layer.locate(keys, on_key=True)
            found.append(error("misplaced-key", f"{message}: {reason}", "Move it to the manifest.", at))
    return replace(layer, data=data), found


def check_merged(
    data: dict[str, Value], misspelt: set[Keys], layers: Sequence[Layer], origin: Origin
) -> Iterator[Problem]:
    """A shared file may name agents that a later file leaves out."""
    listed = {name: None for layer in layers for name in agents_by_id(layer.data.get("agents"))}
    for problem in check_manifest({**data, "agents": listed}, misspelt):
        is_foreign = problem.code == "unlisted-agent" and origin.find(problem.keys).layer.role == "included"
        yield replace(problem, severity="warning") if is_foreign else problem
    if layers[-1].role == "local":
        yield from _local_vars_in_sources(data, layers[-1])


def _local_vars_in_sources(data: dict[str, Value], local: Layer) -> Iterator[Problem]:
    """A repository is pinned in the lock. So is what a folder holds, under the version gate or in a project."""
    varying = {name for name, _ in _vars(local.data)}
    uses = [(name, _vars_used(text)) for name, text in _vars(data)]
    while more := {name for name, used in uses if used & varying} - varying:
        varying |= more
    has_gate = str(lookup(data, ("skills", "version_gate"))).lower() in ("true", "yes", "on")
    folders_count = has_gate or data.get("scope") == "project"
    for section in (("skills", "sources"), ("plugins",)):
        for keys, text in leaves(lookup(data, section), section):
            if (folders_count or keys[-1] in ("git", "ref")) and (names := _vars_used(text) & varying):
                message = f"{subject(keys)} uses the var `{min(names)}`, whose value comes from {local.path.name}"
                remedy = "All machines share one lock, so use no var here that the local file sets."
                yield Problem(keys, "not-portable", message, remedy)


def _vars(data: dict[str, Value]) -> list[tuple[str, Value]]:
    profiles = data.get("profiles")
    holders = [data, *(profiles.values() if is_map(profiles) else ())]
    return [item for each in holders if is_map(table := lookup(each, ("vars",))) for item in table.items()]


def _vars_used(text: Value) -> set[str]:
    return set(re.findall(rf"(?<!\$)\$\{{var\.({VAR_NAME})\}}", text)) if isinstance(text, str) else set()
