"""Where each skill should appear, and as what."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from ....schema.diagnostics import Diagnostic, Refusal, warning
from ....schema.loading.loader import ManifestSource
from ....targets.declared import agents_of
from ....targets.skill_views import (
    DERIVED_SKILLS,
    choose_folders,
    derived_files,
    derived_folder,
    read_folders,
)
from ...engine.claims import Content, Copy, Item, Link, Origin, Terms
from ...engine.items import is_as_made, item_folder
from ...engine.nodes import hops, is_marked, marked_link
from ...workspace.dotfiles import Dotfiles, listing
from ...workspace.git.layouts import home_name
from ...workspace.host import real
from ...workspace.links import can_make_links, is_link_at, link_text
from ...workspace.trees import Tree, content_digest, is_counted, read_tree
from ...workspace.workspace import Workspace
from .skill import Skill
from .walk import SKILL_FILE

_LISTED_NAMES = 5
_NOT_COPIED_AS_IS = r"\.tmpl$|(?:^|/)(?:\.|(?:create|symlink|encrypted|modify|remove|run)_)"
_EMPTY = content_digest(b"")


def desired_views(
    source: ManifestSource, workspace: Workspace, skills: Sequence[Skill], terms: Terms, commands: set[tuple[str, str]]
) -> tuple[list[Item], list[Diagnostic]]:
    """An agent's own command of a skill's name takes the place of the derived one."""
    placer = _Placer(source, workspace, skills, terms)
    views = [view for skill in skills for view in placer.native(skill)]
    for kind in filter(DERIVED_SKILLS.__contains__, source.manifest.skills.derived if source.manifest.skills else ()):
        folder = derived_folder(kind, workspace.machine, workspace.places.project)
        wanted = [skill for skill in skills if kind in skill.agents or kind not in source.manifest.agents]
        views += placer.derived(kind, folder, [skill for skill in wanted if (kind, skill.name) not in commands])
    return views, placer.diagnostics()


class _Placer:
    def __init__(self, source: ManifestSource, workspace: Workspace, skills: Sequence[Skill], terms: Terms) -> None:
        self.workspace, self.places = workspace, workspace.places
        self.terms, self.keys = terms, ("skills" if source.manifest.skills else "plugins",)
        self.location = source.locate(*self.keys)
        self.has_gateway = source.manifest.gateway is not None
        self.roots = {skill.root for skill in skills if not skill.fetched}
        self.hold_sources: dict[Path, set[str]] = {}
        """By folder, the names in it that are a source or lie above one."""
        for place in {place for root in self.roots for place in (root, *root.parents)}:
            self.hold_sources.setdefault(place.parent, set()).add(os.path.normcase(place.name))
        self.tracking, resolved = workspace.tracking, cache(real)
        owned = ((self.places.path(view.path), view) for view in workspace.owns.views if view.node is not None)
        self.owned = {resolved(path.parent) / path.name: view for path, view in owned}
        self.problems: list[Diagnostic] = []
        self.remarks: dict[tuple[str, str, str], list[str]] = {}
        """Skills by the code, message and remedy of a warning, so that 500 skills make one warning."""
        self.names: dict[Path, str] = {}
        self.readers: dict[str, list[Path]] = {}
        self.agents = agents_of(source)
        self.skip_linked_files = {name for name, agent in self.agents.items() if agent.skips_linked_skill_file}
        for agent in self.agents:
            folders = read_folders(self.agents[agent], workspace.machine, self.places.project)
            self.readers[agent] = list(dict.fromkeys(self._resolved(folder) for folder in folders))
        dotfiles = Dotfiles(workspace, self.roots)
        given = {folder: self.places.path(name) for folder, name in self.names.items()}
        self.twins = {folder: twin for folder in given if (twin := dotfiles.stow_twin(given[folder]))}
        self.chezmoi = {folder: dotfiles.chezmoi_skills(given[folder]) for folder in given}
        self.swept = {folder: exact for folder in given if (exact := dotfiles.swept_by_chezmoi(given[folder]))}
        self.dead = {
            folder
            for folder, path in given.items()
            if any(is_link_at(step) and not os.path.exists(step) for step in (path, *path.parents))
        }
        for twin in self.twins.values():
            self._resolved(twin)
        self.listings = {folder: listing(folder) for folder in self.names}
        self.searched = set(filter(self._is_in_source, self.names))
        self.in_sources = {f for f in self.names if not self.searched.isdisjoint((f, self.twins.get(f)))}
        self.stocked = [
            folder
            for folder in given
            if self.listings[folder] or self.chezmoi[folder] or folder in self.twins or folder in self.in_sources
        ]
        """The only folders that may hold a skill already."""
        if self.places.project is None:  # One question to git for all that follow.
            self.tracking.ignored(f / skill.name for f in self.names if self.tracking.top(f) for skill in skills)
        self.choose = cache(self._choose)
        self.check = cache(self._check)
        self.readers_of = cache(self._readers_of)

    def native(self, skill: Skill) -> list[Item]:
        served = frozenset(agent for agent in skill.on_demand if self.agents[agent].mcp is not None)
        for agent in sorted(skill.on_demand - served):
            message = f"{agent} has no MCP, so it gets {{skills}} in its folder, and not through the gateway"
            if self.readers[agent]:
                self._remark(skill, "skills-resident", message, "To keep them from it, narrow the source's `agents`.")
        skill = replace(skill, agents=skill.agents - served, on_demand=served) if skill.on_demand else skill
        present = frozenset(folder for folder in self.stocked if self._holds_already(folder, skill))
        self._remark_on_present(skill, present)
        if (kept := self._as_kept(skill)) is None:
            return []
        portable = self.places.project is None or (not skill.fetched and self._in_project(kept.folder))
        chosen = self.choose(skill.agents, present, skill.copied or not portable)
        views: list[Item] = []
        for folder in filter(self.check, chosen):
            place = self._place(folder, skill)
            if self._is_source(folder, skill.name) or (
                folder in self.twins and self._is_source(place.parent, skill.name)
            ):
                message = f"{{skills}} in {self.names[folder]} holds a source, and was left as it is"
                self._remark(skill, "view-is-source", message, "Move that source elsewhere.")
            else:
                views += [self._link_or_copy(folder, place, kept), *self._as_stow_would(folder, place, kept)]
        for folder in sorted(present):
            if skill.name in self.listings.get(self.twins.get(folder, folder), ()):
                views += self._as_stow_would(folder, self._place(folder, skill), kept)
        self._remark_on_reach(skill, {*chosen, *present}, views)
        for agent in skill.agents & self.skip_linked_files:
            written = {view.path.parent for view in views}
            holding = [f for f in self.readers[agent] if f in present or f in chosen]
            if holding and all(f not in written and is_link_at(f / skill.name / SKILL_FILE) for f in holding):
                views += self._past_linked_file(agent, holding[0] / skill.name, kept)
        return views

    def _past_linked_file(self, agent: str, skipped: Path, skill: Skill) -> list[Item]:
        """Another machine may have no such link, so the view goes only where git does not see it."""
        for folder in self.readers[agent]:
            path = folder / skill.name
            is_free = path in self.owned or skill.name not in self.listings[folder]
            if is_free and folder not in self.swept and not self.tracking.is_shared(path) and self.check(folder):
                return [self._link_or_copy(folder, path, skill)]
        message = f"{agent} skips {{skills}} in {self.names[skipped.parent]}, where {SKILL_FILE} is a link"
        remedy = "Link the skill's folder instead of its files; stow does so without --no-folding."
        self._remark(skill, "linked-skill-file", message, remedy)
        return []

    def _place(self, folder: Path, skill: Skill) -> Path:
        """Where stow could fold the folder, the view is kept in the package, or other machines would add it there."""
        twin = self.twins.get(folder)
        return twin / skill.name if twin and self.tracking.is_shared(twin / skill.name) else folder / skill.name

    def _link_or_copy(self, folder: Path, place: Path, skill: Skill) -> Item:
        in_project, top = self.places.project is not None, self.tracking.top(place.parent)
        shared = not in_project and top is not None and (self.tracking.is_shared(place) or is_marked(place))
        marked = shared or folder in self.in_sources
        target: Path | None = skill.folder
        if (bound := self.places.project or (top if shared else None)) is not None:
            inside = (hop for hop in hops(skill.folder) if hop.is_relative_to(bound))
            is_apart = skill.fetched or (in_project and not self._in_project(skill.folder))
            target = None if is_apart else next(inside, None)
        if target is None or skill.copied or not self._can_link(folder, skill):
            return self._copy(folder, place, skill, marked=marked)
        if not can_make_links(relative=marked or in_project):
            message = "this system cannot make links, so {skills} will be copied, and an edit shows after an apply"
            if top is not None and self.tracking.is_shared(place):
                message += "; a machine that can would put links in git again"
            remedy = "Set `mode: copy` under `skills`, or turn on Developer Mode."
            self._remark(skill, "no-links", message, remedy)
            return self._copy(folder, place, skill, marked=marked)
        text = _relative(target, place) if marked or in_project else str(target)
        link = Link(marked_link(text) if marked else text, skill.folder)
        return self._view(place, skill, link, self.readers_of(folder))

    def _copy(self, folder: Path, place: Path, skill: Skill, *, marked: bool) -> Item:
        tree = replace(skill.tree, mark=skill.tree.digest if marked else None)
        return self._view(place, skill, Copy(skill.folder, tree), self.readers_of(folder))

    def _can_link(self, folder: Path, skill: Skill) -> bool:
        readers = skill.agents.intersection(self.readers_of(folder))
        if readers & self.skip_linked_files and is_link_at(skill.folder / SKILL_FILE):
            return False
        return all(self.agents[agent].follows_links for agent in readers)

    def _as_stow_would(self, folder: Path, place: Path, skill: Skill) -> list[Item]:
        """The link from the home to what is kept in the package, unless stow has made it."""
        if folder not in self.twins:
            return []
        path, readers = folder / skill.name, self.readers_of(folder)
        if path == place or skill.agents.isdisjoint(readers):
            return []
        if path not in self.owned and skill.name in self.listings[folder]:
            if place in hops(path) or real(path) == real(skill.folder):
                return []
            if not is_link_at(path) and real(path / SKILL_FILE) == real(place / SKILL_FILE):
                if not all(os.path.lexists(path / name) for name in skill.tree.files):
                    message = f"{self.names[folder]} lacks some files of {{skills}}"
                    self._remark(skill, "dotfiles-pending", message, "Run stow again after this apply.")
                return []
        follow = all(self.agents[agent].follows_links for agent in readers if agent in skill.agents)
        if not (follow and can_make_links(relative=True)):
            return [self._copy(folder, path, skill, marked=folder in self.in_sources)]
        return [self._view(path, skill, Link(_relative(place, path), skill.folder), readers)]

    def _as_kept(self, skill: Skill) -> Skill | None:
        """The skill at the folder that views are made from: past stow's links to its files, or as chezmoi names it."""
        if skill.fetched:
            return skill
        for folder, kept in self.chezmoi.items():
            if (
                kept
                and kept.get(skill.name) == skill.folder
                and any(_in_home(name) != name for name in skill.tree.files)
            ):
                tree = _tree_at(folder / skill.name)
                return tree and replace(skill, folder=folder / skill.name, tree=tree)
        if is_link_at(file := skill.folder / SKILL_FILE):
            tree = _tree_at(folder := real(file).parent)
            if tree and tree.files == skill.tree.files:
                return replace(skill, folder=folder)
        return skill

    def derived(self, kind: str, given: Path, skills: Sequence[Skill]) -> list[Item]:
        folder = self._resolved(given)
        return [
            self._view(
                folder / name, skill, Copy(skill.folder / file, skill.tree.files[file]), (kind,), displaces=False
            )
            for skill in (skills if self.check(folder) else ())
            for name, file in derived_files(skill.name, skill.tree.files).items()
        ]

    def diagnostics(self) -> list[Diagnostic]:
        remarks = [
            warning(code, message.replace("{skills}", _enumerate(names)), remedy, self.location)
            for (code, message, remedy), names in self.remarks.items()
        ]
        return [*self.problems, *remarks]

    def _resolved(self, folder: Path) -> Path:
        self.names.setdefault(found := real(folder), self.places.name(folder))
        return found

    def _check(self, folder: Path) -> bool:
        try:
            view_folder(self.workspace, self.names[folder])
        except Refusal as refusal:
            self.problems += refusal.diagnostics
            return False
        return True

    def _is_in_source(self, folder: Path) -> bool:
        """Some source would find a view in this folder."""
        inside = (folder.relative_to(root) for root in self.roots if folder.is_relative_to(root))
        return any(not any(part[0] in "._" for part in inner.parts) for inner in inside)

    def _is_source(self, folder: Path, name: str) -> bool:
        if os.path.normcase(name) in self.hold_sources.get(folder, ()):
            return True
        if folder not in self.searched or name not in self.listings[folder]:
            return False
        path = folder / name
        return path.exists() and path not in self.owned and not any(map(is_marked, hops(path)))

    def _holds_already(self, folder: Path, skill: Skill) -> bool:
        """The folder has the skill by other means than ours: as the source, by a link, or as a tracked copy."""
        kept = self.twins.get(folder, folder)
        if folder in self.in_sources and any(skill.folder.is_relative_to(each) for each in (folder, kept)):
            return True
        if skill.name in self.chezmoi[folder]:
            return True
        holder = next((each for each in (kept, folder) if skill.name in self.listings[each]), None)
        if holder is None:
            return False
        owned = self.owned.get(path := holder / skill.name)
        is_tracked = self.tracking.top(holder) is not None and self.tracking.is_tracked(path)
        if (owned is not None and (not is_tracked or is_as_made(path, owned))) or is_marked(path):
            return False
        if not is_tracked and is_link_at(path):
            as_we_would = _relative(skill.folder, path) if self.places.project else str(skill.folder)
            if link_text(path) == as_we_would:
                return False
        if real(path) == real(skill.folder):
            return True
        file = real(path / SKILL_FILE)
        is_theirs = is_tracked or file == real(skill.folder / SKILL_FILE) or self.tracking.is_tracked(file)
        return is_theirs and self._is_equal(path, skill)

    def _is_equal(self, path: Path, skill: Skill) -> bool:
        if (tree := _tree_at(path)) is None or not skill.tree.files.items() <= tree.files.items():
            return False
        more = {real(path) / name for name in tree.files.keys() - skill.tree.files.keys()}
        return self.tracking.ignored(more) == more

    def _remark_on_present(self, skill: Skill, present: frozenset[Path]) -> None:
        for folder in sorted(present):
            path, readers = folder / skill.name, skill.agents.intersection(self.readers_of(folder))
            if (kept := self.chezmoi[folder].get(skill.name)) == skill.folder:
                tree = _tree_at(path)
                if tree is None or not _is_chezmoi_copy(tree, skill.tree):
                    message = f"chezmoi has yet to bring {{skills}} in {self.names[folder]} up to date"
                    remedy = "Run `chezmoi apply`, and then `agentform apply`."
                    self._remark(skill, "dotfiles-pending", message, remedy)
            elif kept and readers and not self._is_equal(path, skill):
                message = f"chezmoi keeps another version of {{skills}} in {self.names[folder]}, which stays"
                remedy = "Make the two equal, or give that one up with `chezmoi forget`."
                self._remark(skill, "tracked-view", message, remedy)

    def _choose(self, wanted: frozenset[str], present: frozenset[Path], copies: bool) -> tuple[Path, ...]:
        usable: dict[str, list[Path]] = {}
        for agent, folders in self.readers.items():
            lasting = [folder for folder in folders if folder in present or folder not in self.swept]
            reachable = [folder for folder in lasting if folder not in self.dead] or lasting
            usable[agent] = [f for f in reachable if f in present or f not in self.in_sources] or reachable
        twice = frozenset(agent for agent in usable if copies and self.agents[agent].lists_copies_twice)
        return choose_folders(usable, frozenset(a for a in wanted if usable[a]), present=present, lists_twice=twice)

    def _remark_on_reach(self, skill: Skill, holding: set[Path], views: Sequence[Item]) -> None:
        for agent, folders in self.readers.items():
            seen = [folder for folder in folders if folder in holding]
            if agent not in skill.agents:
                for folder in seen[:1]:
                    meant = ", ".join(other for other in self.readers_of(folder) if other in skill.agents)
                    why = f"where {meant} must find it" if meant else "which holds the source"
                    gets, remedy = "also gets", "Turn it off in that agent, if that matters."
                    if agent in skill.on_demand:
                        gets, remedy = "still lists", remedy if meant else "Move the source out of that folder."
                    message = f"{agent} {gets} {{skills}}, as it reads {self.names[folder]}, {why}"
                    self._remark(skill, "shared-folder", message, remedy)
            elif not seen and (folders or not self.has_gateway or self.agents[agent].mcp is None):
                why, remedy = "it has no skill folder", "Add `gateway: {}`, which serves skills too."
                if self.agents[agent].mcp is None:
                    remedy = "Name its folder as the agent's `skills`."
                if folders:
                    why = f"`chezmoi apply` would delete what is added to {self.names[folders[0]]}"
                    remedy = f"Take `exact_` off the name of {self.swept[folders[0]]}."
                self._remark(skill, "no-skill-folder", f"{agent} does not get {{skills}}: {why}", remedy)
            elif self.agents[agent].lists_copies_twice:
                made = {view.path.parent: view.content for view in views}
                for folder in folders:
                    path = folder / skill.name
                    if folder in holding or skill.name not in self.listings[folder] or path in self.owned:
                        continue
                    # Links that lead to one folder are one skill.
                    linked = (link.source for f in seen if isinstance(link := made.get(f), Link))
                    if real(path) not in map(real, (*linked, *(f / skill.name for f in seen if f not in made))):
                        message = f"{agent} will list {{skills}} twice, as {self.names[folder]} has the same name"
                        self._remark(skill, "seen-twice", message, "agentform did not make that one; move it away.")

    def _remark(self, skill: Skill, code: str, message: str, remedy: str) -> None:
        names = self.remarks.setdefault((code, message, remedy), [])
        names += [skill.name] * (names[-1:] != [skill.name])

    def _readers_of(self, folder: Path) -> tuple[str, ...]:
        return tuple(agent for agent, folders in self.readers.items() if folder in folders)

    def _in_project(self, path: Path) -> bool:
        return self.places.project is not None and real(path).is_relative_to(self.places.project)

    def _view(
        self, path: Path, skill: Skill, content: Content, agents: tuple[str, ...], *, displaces: bool = True
    ) -> Item:
        origin = Origin(self.terms, skill.name, self.keys)
        return Item(path, content, origin, agents, f"{self.names[path.parent]}/{path.name}", displaces)


def view_folder(workspace: Workspace, name: str) -> Path:
    return item_folder(workspace, name, "skill")


def _relative(target: Path, link: Path) -> str:
    return Path(os.path.relpath(target, link.parent)).as_posix()


def _tree_at(folder: Path) -> Tree | None:
    try:
        return read_tree(folder)
    except (Refusal, OSError):
        return None


def _in_home(name: str) -> str:
    return "/".join(map(home_name, name.split("/")))


def _is_chezmoi_copy(copy: Tree, source: Tree) -> bool:
    """Of what chezmoi fills in, or leaves out for being hidden or empty, the source does not tell the result."""
    plain = (name for name in source.files if not re.search(_NOT_COPIED_AS_IS, name) and source.files[name] != _EMPTY)
    counted = (name for name in plain if all(map(is_counted, _in_home(name).split("/"))))
    return all(copy.files.get(_in_home(name)) == source.files[name] for name in counted)


def _enumerate(names: list[str]) -> str:
    shown = ", ".join(f"`{name}`" for name in names[:_LISTED_NAMES])
    more = len(names) - _LISTED_NAMES
    return f"the skill{'s' * (len(names) > 1)} {shown}" + (f" and {more} more" if more > 0 else "")
