"""Which agents get a skill."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from ....schema.diagnostics import Diagnostic, warning
from ....schema.loading.loader import ManifestSource
from ....schema.manifest.model import Manifest, Selection
from ....schema.manifest.problems import Keys, subject


def selects(selection: Selection, labels: Sequence[str]) -> bool:
    """`labels` are what a glob may match: the skill's name, and its path in its source."""
    included = selection.include is None or any(_matches(glob, labels) for glob in selection.include)
    return included and not any(_matches(glob, labels) for glob in selection.exclude)


def agents_for(manifest: Manifest, offered: frozenset[str], labels: Sequence[str]) -> frozenset[str]:
    """Of the agents that a skill's source is meant for, those that the `skills` section leaves."""
    if (skills := manifest.skills) is None:
        return offered
    if not selects(skills, labels):
        return frozenset()
    if isinstance(skills.agents, dict):
        return offered - {agent for agent, narrowed in skills.agents.items() if not selects(narrowed, labels)}
    return offered if skills.agents is None else offered.intersection(skills.agents)


def idle_globs(source: ManifestSource, selection: Selection, keys: Keys, labels: Sequence[str]) -> Iterator[Diagnostic]:
    for key, globs in (("include", selection.include or ()), ("exclude", selection.exclude)):
        for index, glob in enumerate(globs):
            if not _matches(glob, labels):
                message = f"`{glob}` in {subject((*keys, key))} matches no skill"
                remedy = "Mend or remove it; `agentform skill list` shows the names."
                yield warning("unmatched-glob", message, remedy, source.locate(*keys, key, index))


def _matches(glob: str, labels: Sequence[str]) -> bool:
    return any(fnmatchcase(label, glob) for label in labels)
