"""Every skill in a manifest's sources, and which agents get it."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from ....schema.diagnostics import Diagnostic, Location, Refusal, error, warning
from ....schema.files import refuse_conflict_markers, to_text
from ....schema.frozen import frozen
from ....schema.loading.loader import ManifestSource
from ....schema.manifest.model import Manifest, Selection, SkillMode, Skills, SkillSource
from ....schema.manifest.problems import Keys, subject
from ....schema.stored.lock import LockSection
from ....targets.declared import agents_of
from ....targets.skill_views import read_folders
from ...engine.nodes import hops, is_marked
from ...sources.locate import Located, Locator
from ...workspace.git.layouts import home_name, is_in_chezmoi
from ...workspace.host import Places, data_folder, real
from ...workspace.trees import MARK_FILE
from .bundled import Bundled, named
from .frontmatter import Frontmatter, Unusable, parse_frontmatter
from .skill import Found, Provenance, Status
from .walk import SKILL_FILE, SkillFolder, absent_submodules, hidden_skills, unreadable, walk_source

SKILL_NAME = r"(?=.{1,64}$)[a-z0-9]+(?:-[a-z0-9]+)*"
_FOLDER_NAME = r"[A-Za-z0-9][\w.-]{0,99}"
_UNPRINTABLE = r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]"
_LISTED = 5
_MAX_READ = 8 * 1024 * 1024


@frozen
class Discovery:
    found: tuple[Found, ...]
    """By name, then in the manifest's order. A name may occur more than once."""
    diagnostics: tuple[Diagnostic, ...]
    """About sources and globs, and the problems of the skills that some agent should get."""


def discover_skills(
    source: ManifestSource, locator: Locator, lock: LockSection, *, bundled: Sequence[Bundled] = ()
) -> Discovery:
    return _Search(source, locator, lock).run(bundled)


def local_sources(locator: Locator) -> Iterator[tuple[SkillSource, Keys, Path]]:
    for index, entry in enumerate(skills.sources if (skills := locator.source.manifest.skills) else ()):
        if entry.git is None:
            yield entry, (keys := ("skills", "sources", index)), locator.path(entry.path or ".", (*keys, "path"))


def archive_folder(locator: Locator) -> Path | None:
    written = (skills := locator.source.manifest.skills) and skills.archive
    return real(locator.path(written, ("skills", "archive"))) if written else None


class _Search:
    def __init__(self, source: ManifestSource, locator: Locator, lock: LockSection) -> None:
        self.source, self.locator, self.lock = source, locator, lock
        self.section = source.manifest.skills or Skills.model_validate({})
        self.entry: Selection = self.section
        """The source that is being searched."""
        self.found: list[Found] = []
        self.problems: list[Diagnostic] = []
        self.labels: list[str] = []
        self.views: list[Path] = []
        """What agentform itself put into a source, for an agent that reads no other folder."""
        self.hidden: list[tuple[Located, Location, list[str]]] = []

    def run(self, bundled: Sequence[Bundled]) -> Discovery:
        archive = self._archive()
        is_complete = True
        for index, entry in enumerate(self.section.sources):
            try:
                self._search(entry, ("skills", "sources", index), archive)
            except Refusal as refusal:
                is_complete = False
                self.problems += refusal.diagnostics
        self._add_bundled(bundled)
        if is_complete:
            self.problems += self._stray_views()
            self.problems += self._hidden_skills()
            self._check_globs(self.section, ("skills",), self.labels)
            for agent, narrowed in self.section.agents.items() if isinstance(self.section.agents, dict) else ():
                self._check_globs(narrowed, ("skills", "agents", agent), self.labels)
        return Discovery(tuple(sorted(self.found, key=lambda found: found.name)), tuple(dict.fromkeys(self.problems)))

    def _add_bundled(self, bundled: Sequence[Bundled]) -> None:
        """A name stays with the manifest's own skill, or else with the first plugin that has it."""
        if not bundled:
            return
        taken = {found.name.casefold(): found.folder for found in self.found if found.status == "active"}
        store, at = real(data_folder(self.locator.machine) / "skills"), self.source.locate("plugins")
        for given in bundled:
            holder = taken.setdefault(given.name, given.folder)
            is_free = holder == given.folder or real(holder) == real(given.folder)
            try:
                each = named(given, given.name if is_free else given.long_name, store)
            except Refusal as refusal:
                self.problems += refusal.diagnostics
            except OSError as failure:
                self.problems.append(unreadable(failure, given.folder))
            else:
                taken.setdefault(each.name, given.folder)
                delivery = _delivery(self.section.mode, each.agents)
                origin = Provenance(each.root, each.origin, each.fetched, each.agents, at, None, True, *delivery)
                self._add(SkillFolder(each.folder, each.name), origin)

    def _stray_views(self) -> Iterator[Diagnostic]:
        """Someone who copies a view to start a skill from it copies its mark too."""
        names = {found.name for found in self.found}
        project = self.source.path.parent if self.source.manifest.scope == "project" else None
        for path in (path for path in self.views if path.name not in names):
            agents = agents_of(self.source).values()
            folders = (folder for agent in agents for folder in read_folders(agent, self.locator.machine, project))
            if not any(real(folder / path.name) == real(path) for folder in folders):
                message = f"`{path.name}` is skipped: agentform made it, as a link to a skill or a copy of one"
                remedy = f"Remove it. To make a copy a skill of this source, delete its {MARK_FILE}."
                yield warning("skill-skipped", message, remedy, Location(str(path)))

    def _hidden_skills(self) -> Iterator[Diagnostic]:
        """A hidden namesake is a view, or another agent's copy."""
        names = {found.name for found in self.found} | set(self.lock.tombstones)
        for located, location, paths in self.hidden:
            if left := [path for path in paths if path.rpartition("/")[2] not in names]:
                more = f" and {len(left) - _LISTED} more" if len(left) > _LISTED else ""
                shown = ", ".join(left[:_LISTED]) + more
                message = f"skills in hidden folders of `{located.origin}` are left out: {shown}"
                remedy = "To have them, add a source whose `path` is that folder. Or else `exclude` them."
                yield warning("hidden-skills", message, remedy, location)

    def _check_submodules(self, located: Located, origin: Provenance, found: Sequence[Found]) -> None:
        for path in located.submodules if located.fetched else absent_submodules(located.folder):
            if not path.is_relative_to(located.folder):
                continue
            inner = path.relative_to(located.folder).as_posix()
            holder = next((each for each in found if path.is_relative_to(each.folder)), None)
            self.labels += (path.name, inner)
            if holder.status == "active" if holder else self._agents(origin, (path.name, inner)):
                message = f"`{origin.origin}` lacks its submodule {inner}, and so whatever that holds"
                remedy = "Name its repository as a source" if located.fetched else "Run `git submodule update --init`"
                remedy += f", or leave it out with `exclude: [{holder.name if holder else inner}]`."
                self.problems.append(warning("skill-incomplete", message, remedy, origin.location))

    def _agents(self, origin: Provenance, labels: Sequence[str]) -> frozenset[str]:
        is_offered = origin.bundled or selects(self.entry, labels)
        return agents_for(self.source.manifest, origin.agents if is_offered else frozenset(), labels)

    def _archive(self) -> Path | None:
        try:
            return archive_folder(self.locator)
        except Refusal as refusal:
            self.problems += refusal.diagnostics
            return None

    def _check_globs(self, selection: Selection, keys: Keys, labels: list[str]) -> None:
        for key, globs in (("include", selection.include or ()), ("exclude", selection.exclude)):
            for index, glob in enumerate(globs):
                if not _matches(glob, [*labels, *self.lock.tombstones]):
                    message = f"`{glob}` in {subject((*keys, key))} matches no skill"
                    remedy = "Correct or remove it; `agentform skill list` shows the names."
                    self.problems.append(
                        warning("unmatched-glob", message, remedy, self.source.locate(*keys, key, index))
                    )

    def _search(self, entry: SkillSource, keys: Keys, archive: Path | None) -> None:
        self.entry = entry
        reached = None if entry.git else self.locator.path(entry.path or ".", (*keys, "path"))
        was_emptied = reached is not None and self._held_a_removed_skill(reached)
        if reached and was_emptied and not os.path.lexists(reached):
            return  # git keeps no empty folder, so a source goes with its last skill.
        located = self.locator.folder(entry, keys)
        agents = frozenset(entry.agents or self.source.manifest.agents)
        root, location = located.checkout or located.folder, self.source.locate(*keys)
        delivery = _delivery(entry.mode or self.section.mode, agents)
        origin = Provenance(root, located.origin, located.fetched, agents, location, located.pin, False, *delivery)
        known, earlier, views = len(self.labels), len(self.found), len(self.views)
        for candidate in walk_source(located.folder, within=located.checkout, archive=archive):
            if candidate.relative and not located.fetched and any(map(is_marked, hops(candidate.folder))):
                self.views.append(candidate.folder)
            elif candidate.relative:
                self._add(candidate, origin)
            elif reached is None:
                self._add(candidate, origin, located.repository if located.folder == root else None)
            else:
                repository = reached.name if os.path.lexists(reached / ".git") else None
                self._add(SkillFolder(real(reached.parent) / reached.name, "", candidate.problem), origin, repository)
        found = self.found[earlier:]
        self._check_submodules(located, origin, found)
        visible = {each.folder for each in found}
        hidden = {path: (path.rpartition("/")[2], path) for path in hidden_skills(located.folder, visible, archive)}
        self.hidden.append((located, location, [path for path in hidden if self._agents(origin, hidden[path])]))
        if len(self.labels) > known:
            # Hidden skills can be excluded, but to include one does not bring it.
            excluded = [labels for labels in hidden.values() if not self._agents(origin, labels)]
            self.labels += (label for labels in excluded for label in labels)
            self._check_globs(entry, keys, self.labels[known:])
        elif not was_emptied and len(self.views) == views:
            remedy = f"A skill is a folder with a {SKILL_FILE}. Name a hidden folder itself to have it searched."
            self.problems.append(
                warning("no-skills", f"the source `{located.origin}` holds no skill", remedy, location)
            )

    def _held_a_removed_skill(self, folder: Path) -> bool:
        places = Places(self.locator.machine.home, self.source.path.parent)
        removed = (places.path(stone.folder) for stone in self.lock.tombstones.values() if stone.folder)
        return any(real(path).is_relative_to(real(folder)) for path in removed)

    def _add(self, candidate: SkillFolder, origin: Provenance, repository: str | None = None) -> None:
        """`repository` is given for a skill at a repository's top, whose folder has a name of chance."""
        folder = candidate.folder
        name = candidate.relative if origin.bundled else repository or folder.name
        if home_name(name) != name and is_in_chezmoi(folder.parent):
            name = home_name(name)
        front = candidate.problem or _read(folder, name, origin)
        if isinstance(front, Diagnostic):
            description, version, problems = "", None, (front,)
        else:
            if repository is not None and front.name and re.fullmatch(_FOLDER_NAME, front.name):
                name = front.name
            description, version, problems = front.description, front.version, tuple(_quirks(name, folder, front))
        labels = (name, candidate.relative or name)
        self.labels += labels
        agents = self._agents(origin, labels)
        status: Status = "skipped" if isinstance(front, Diagnostic) else "active"
        if name in self.lock.tombstones:
            status = "tombstoned"
            # A fetched or bundled skill cannot be moved away, so it is expected to be there still.
            if agents and not origin.fetched and not origin.bundled:
                message = f"the skill `{name}` was removed, but is in `{origin.origin}` again; no agent gets it"
                remedy = f"Run `agentform skill restore {name}` to have it back, or `agentform skill remove {name}`."
                self.problems.append(warning("tombstoned", message, remedy, Location(str(folder))))
        elif agents:
            self.problems += problems
        elif status == "active":
            status = "deselected"
        facts = vars(replace(origin, agents=agents, on_demand=origin.on_demand & agents))
        self.found.append(
            Found(
                **facts,
                name=name,
                folder=folder,
                description=description,
                version=version,
                status=status,
                problems=problems,
            )
        )


def _delivery(mode: SkillMode, agents: frozenset[str]) -> tuple[bool, frozenset[str]]:
    return mode == "copy", agents if mode == "gateway" else frozenset()


def _read(folder: Path, name: str, origin: Provenance) -> Frontmatter | Diagnostic:
    path = folder / SKILL_FILE
    at = Location(str(path))
    if (origin.fetched or origin.bundled) and not real(path).is_relative_to(origin.root):
        return error("link-escapes", "this link leads out of its source", "Leave the skill out with `exclude`.", at)
    if re.search(_UNPRINTABLE, name) or name.startswith("."):
        message = f"the skill {name!a} is skipped: its name is hidden, or is not plain text"
        return warning("skill-skipped", message, "Rename its folder.", Location(str(origin.root)))
    try:
        if not os.path.isfile(path):
            if os.path.islink(real(path)):
                return error("link-loop", "this link leads in a circle", "Correct it, or remove it.", at)
            os.lstat(path)  # Tells a folder that we may not enter from a file that is not one.
            raise Unusable("is not a file, or is a link that leads nowhere", "Correct it, or remove it.")
        with open(path, "rb") as file:
            data = file.read(min(os.path.getsize(path), _MAX_READ))
        if "<<<<<<<" in (text := to_text(data, "replace")) or ">>>>>>>" in text:
            refuse_conflict_markers(text, path)
        return parse_frontmatter(data)
    except Refusal as refusal:
        return refusal.diagnostics[0]
    except OSError as failure:
        return unreadable(failure, path)
    except Unusable as reason:
        return warning("skill-skipped", f"the skill `{name}` is skipped: its {SKILL_FILE} {reason}", reason.remedy, at)


def _quirks(name: str, folder: Path, front: Frontmatter) -> Iterator[Diagnostic]:
    found = [("skill-frontmatter", f"its {SKILL_FILE} {quirk.message}", quirk.remedy) for quirk in front.quirks]
    if front.name != name:
        said = "no `name`" if front.name is None else f"the name {front.name[:80]!r}"
        message = f"its {SKILL_FILE} has {said}, so agents may list it under another name or skip it"
        found.append(("skill-name", message, f"Write `name: {name}`."))
    elif not re.fullmatch(SKILL_NAME, name):
        remedy = "Use up to 64 lower-case letters, digits and single hyphens."
        found.append(("skill-name", "some agents refuse such a name", remedy))
    for code, message, remedy in found:
        yield warning(code, f"skill `{name}`: {message}", remedy, Location(str(folder / SKILL_FILE)))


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


def _matches(glob: str, labels: Sequence[str]) -> bool:
    return any(fnmatchcase(label, glob) for label in labels)
