"""From the agents' skills to the manifest's sources. What git has stays in place; the rest is copied."""

import glob
import json
import os
import shlex
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from .....schema.diagnostics import Location, warning
from .....schema.manifest.model import Skills
from .....schema.stored.format import read_bytes
from .....schema.stored.ownership import Node, OwnedView, Ownership
from .....schema.values import Value, is_map
from .....targets.agents import AGENTS
from .....targets.formats.edits import Edit, Put
from .....targets.skill_views import read_folders
from .....targets.spec.agent import Agent
from ....editing.manifest_text import ManifestText
from ....engine.plan import OwnFile
from ....importing.choices import Choices
from ....importing.findings import Definition, Settled
from ....importing.importer import Importer
from ....importing.search import Search
from ....sources.locate import Locator
from ....workspace.host import real
from ....workspace.links import is_link_at, link_text
from ....workspace.trees import read_tree
from ..discover import agents_for, discover_skills, local_sources, selects
from ..mcptoon import LEDGER_NAME, Ledgers
from ..skill import Found
from ..walk import SKILL_FILE, walk_source
from .installed import Installed
from .originals import HandMade, SkillPlace, differing_files, read_originals, skill_places

_RUNNABLE = 0o755
_NONE = {"exclude": ["*"]}


class SkillImporter(Importer):
    kind = "skill"

    def __init__(self, search: Search) -> None:
        super().__init__(search)
        self.chosen: dict[str, list[HandMade]] = {}
        """The first of each becomes the source."""
        self._installed = Installed(self.workspace, self.findings.diagnostics)
        self._published: dict[str, dict[str, Value]] = {}
        """The git sources of those that `npx skills` installed."""

    def names(self) -> Iterable[str]:
        return (each.folder.name for each in skill_places(self.workspace, self.search.readers))

    def _unread(self) -> list[SkillPlace]:
        """Those that only agents which are not here would load, as in ~/.agents/skills beside Claude Code alone."""
        if self.search.request.agents or self.search.request.file:
            return []
        read = set(self.names())
        return [each for each in skill_places(self.workspace, [*AGENTS.values()]) if each.folder.name not in read]

    def choose(self, choices: Choices) -> Iterable[str]:
        agents = self.search.readers
        places = [each for each in skill_places(self.workspace, agents) if choices.wants(self.kind, each.folder.name)]
        absent = {name for name in self._installed.remotes if choices.wants(self.kind, name)} - set(self.names())
        unread = [each for each in self._unread() if choices.wants(self.kind, each.folder.name)]
        if not (places or absent or unread):
            return ()
        lock = self.workspace.lock_section
        found = discover_skills(self.source, self._locator, lock).found
        known = {each.name.casefold(): each for each in found if not self._is_passed_over(each)}
        for each in (each for each in unread if each.folder.name.casefold() not in known):
            remedy = f"Name an agent that does, as in `agentform import --all --from {each.agents[0]}`."
            self.leave(each.folder.name, each.shown, "no agent that was found reads this folder", remedy)
        absent -= {each.folder.name for each in unread}
        for name in sorted(name for name in absent if name.casefold() not in known):
            remedy = shlex.join(["agentform", "skill", "install", self._installed.remotes[name].shown, "--skill", name])
            self.leave(
                name,
                self.workspace.places.name(self._installed.file),
                "`npx skills` lists it, but no agent has it here",
                remedy,
            )
        in_sources = {real(each.folder) for each in known.values()}
        by_name: dict[str, list[HandMade]] = {}
        places = [each for each in places if real(each.folder) not in in_sources]
        for original in read_originals(self.workspace, places, self.findings.left):
            by_name.setdefault(original.folder.name.casefold(), []).append(original)
        for key, originals in by_name.items():
            name = originals[0].folder.name
            reserved = [each for each in originals if each.reservation and not choices.names(self.kind, name)]
            if key in known:
                self._compare(known[key], originals)
            elif key in map(str.casefold, lock.tombstones):
                self._leave(originals, "the manifest has removed it", f"agentform skill restore {name}")
            elif not selects(self._section, [name]):
                self._leave(originals, "`include` or `exclude` under `skills` leaves this name out")
            elif self._is_published(originals):
                self.chosen[name] = originals
            elif reserved:
                self._leave(reserved, reserved[0].reservation or "", on_request=True)
            elif settled := self._settle(originals, agents, choices):
                self.chosen[settled[0].folder.name] = settled
        for name, originals in list(self._copied.items()):
            if os.path.lexists(taken := self._destination()[0] / name):
                self._leave(originals, f"{self.written(taken)} is in the way of its copy", "Move that away.")
                del self.chosen[name]
        for name in self.chosen:
            self.take(name, self.agents_of(name))
        return [agent for name in self.chosen for agent in self.agents_of(name)]

    def agents_of(self, name: str) -> list[str]:
        return list(dict.fromkeys(agent for each in self.chosen[name] for agent in each.agents))

    def adopted(self) -> Ownership:
        """As adopted views the originals go to the archive with the next apply, and `destroy` brings them back."""
        views = [
            OwnedView(path=each.shown, node=_node(each), adopted=True)
            for originals in self.chosen.values()
            for each in originals
            if not each.is_fixed and (each.source is None or each.source != originals[0].source)
        ]
        return Ownership(views=tuple(views))

    def copies(self) -> list[OwnFile]:
        if not self._copied:
            return []
        root, _ = self._destination()
        files: list[OwnFile] = []
        for name, (first, *_) in self._copied.items():
            for file in first.tree.files:
                mode = _RUNNABLE if file in first.tree.runnable else None
                files.append(OwnFile(root / name / file, None, (first.folder / file).read_bytes(), mode))
            if first.tree.has_local_files:
                message = f"the skill `{name}` has files such as .env or node_modules, which are not copied"
                remedy = "If it needs them, copy them by hand. The original keeps them, also in the archive."
                self.findings.diagnostics.append(warning("local-files", message, remedy, Location(str(first.folder))))
        if self.workspace.tracking.ignored(file.path for file in files if file.path.name == SKILL_FILE):
            message = f"git ignores the copies in {self.written(root)}, so other machines would lack them"
            remedy = f"Commit them with `git add -f {self.written(root)}`, or correct .gitignore."
            self.findings.diagnostics.append(warning("ignored-source", message, remedy))
        return files + self._ledger(root / LEDGER_NAME)

    def edit(self, text: ManifestText, newcomers: Sequence[str]) -> ManifestText:
        """Each agent keeps exactly the skills that it had."""
        manifest, section = self.source.manifest, self._section
        edits: list[Edit] = []
        everyone = [*manifest.agents, *newcomers]
        added: list[Value] = []
        offered: dict[str, list[str]] = {}
        for folder, entry in self._in_place.items() if self.chosen else ():
            names = [
                name for name, (o, *_) in self.chosen.items() if o.source and folder in (o.source, o.source.parent)
            ]
            audience = [agent for agent in everyone if any(agent in self.agents_of(name) for name in names)]
            offered |= dict.fromkeys(names, audience)
            entry = entry | ({} if audience == everyone else {"agents": audience})
            added.append(entry if len(entry) > 1 else entry["path"])
            self.keep_in_place(folder)
        for name, entry in self._published.items():
            offered[name] = [agent for agent in everyone if agent in self.agents_of(name)]
            added.append(entry | ({} if offered[name] == everyone else {"agents": offered[name]}))
        if self._copied and (new_source := self._destination()[1]):
            added.append(new_source)
        if added:
            edits.append(text.extending(("skills", "sources"), added))
        narrowed: dict[str, Value] = {}
        for agent in everyone:
            had = [name for name in self.chosen if agent in self.agents_of(name)]
            lacked = [name for name in self.chosen if name not in had and agent in offered.get(name, everyone)]
            now = section.agents.get(agent) if isinstance(section.agents, dict) else None
            is_unlisted = isinstance(section.agents, list) and agent not in section.agents
            is_new = agent in newcomers and bool(section.sources or manifest.plugins)
            if is_unlisted or is_new or (had and now is not None and "*" in now.exclude):
                narrowed[agent] = {"include": had} if had else _NONE
            elif now is not None and now.include is not None and had:
                narrowed[agent] = now.model_dump(exclude_defaults=True) | {"include": [*now.include, *had]}
            elif lacked and (now is None or (now.include is None and "*" not in now.exclude)):
                narrowed[agent] = {"exclude": [*(now.exclude if now else ()), *lacked]}
        if not isinstance(section.agents, list):
            edits += [Put(("skills", "agents", agent), selection) for agent, selection in narrowed.items()]
        elif self.chosen and narrowed:
            edits.append(Put(("skills", "agents"), narrowed))
        return text.edit(edits)

    @property
    def _section(self) -> Skills:
        return self.source.manifest.skills or Skills.model_validate({})

    @cached_property
    def _locator(self) -> Locator:
        return Locator(self.source, self.workspace.machine, self.search.profile, self.workspace.lock_section.pins)

    @property
    def _copied(self) -> dict[str, list[HandMade]]:
        return {name: each for name, each in self.chosen.items() if not (each[0].source or name in self._published)}

    def _is_published(self, originals: Sequence[HandMade]) -> bool:
        """What git tracks here stays the source, wherever it came from."""
        first = originals[0]
        if all(each.source is None and each.tree.digest == first.tree.digest for each in originals):
            self._published |= {first.folder.name: entry} if (entry := self._installed.entry(first)) else {}
        return first.folder.name in self._published

    def _leave(self, originals: Sequence[HandMade], reason: str, remedy: str = "", *, on_request: bool = False) -> None:
        where = ", ".join(each.shown for each in originals)
        self.leave(originals[0].folder.name, where, reason, remedy, on_request=on_request)

    def _is_passed_over(self, found: Found) -> bool:
        """Only its source's own `include` or `exclude` keeps it from the agents."""
        manifest = self.source.manifest
        return found.status == "deselected" and bool(agents_for(manifest, frozenset(manifest.agents), [found.name]))

    def _compare(self, known: Found, originals: Sequence[HandMade]) -> None:
        """An equal one is no loss, so only those that differ are named."""
        files = read_tree(known.folder).files if known.status == "active" else dict[str, str]()
        for each in originals:
            if names := sorted({name for name, _ in files.items() ^ each.tree.files.items()}):
                reason = f"the manifest has another skill of this name, which differs in {', '.join(names[:5])}"
                self._leave([each], reason, f"Rename it, or copy it over {self.written(known.folder)}.")

    def _settle(self, originals: list[HandMade], agents: Sequence[Agent], choices: Choices) -> list[HandMade]:
        """Those that become one skill. None, if they differ and nothing says which wins."""
        grouped: dict[tuple[str, str], list[HandMade]] = {}
        # A folder that git has is the best source, and the more links lead to it, the better.
        for each in sorted(originals, key=lambda o: -sum(o.source == other.source for other in originals if o.source)):
            grouped.setdefault((each.folder.name, each.tree.digest), []).append(each)
        versions, name = list(grouped.values()), originals[0].folder.name
        if len(versions) == 1:
            return versions[0]
        machine, project = self.workspace.machine, self.workspace.places.project
        holding = {each.folder.parent: index for index, version in enumerate(versions) for each in version}
        # An agent that reads several of them stands for the one in the folder that it prefers.
        first = {
            agent.id: next((holding[f] for f in map(real, read_folders(agent, machine, project)) if f in holding), None)
            for agent in agents
        }
        definitions = [
            Definition(
                [each.shown for each in version],
                {"digest": version[0].tree.digest[:12]},
                [agent for agent in first if first[agent] == index],
            )
            for index, version in enumerate(versions)
        ]
        rows = differing_files([version[0] for version in versions])
        if (winner := self.winner(choices, name, definitions, rows)) is None:
            return []
        losers = [each for version in versions if version is not versions[winner] for each in version]
        for each in losers:
            if each.is_fixed:
                reason = "git tracks this other version, so its agents keep it"
                is_link = is_link_at(each.folder)
                is_tracked_link = is_link and self.workspace.tracking.is_tracked(each.folder)
                command = f"git rm -r {self.written(each.folder if is_tracked_link else each.source or each.folder)}"
                command = f"rm {each.shown}" if is_link and not is_tracked_link else command
                self._leave([each], reason, f"To give them the chosen one, `{command}` and lift their `exclude`.")
        losers = [each for each in losers if not each.is_fixed]
        self.findings.settled.append(Settled(self.kind, name, definitions[winner].where, [o.shown for o in losers]))
        return [*versions[winner], *losers]

    @cached_property
    def _in_place(self) -> dict[Path, dict[str, Value]]:
        """The new sources that give exactly the chosen skills which stay where they are."""
        by_parent: dict[Path, list[Path]] = {}
        for first, *_ in self.chosen.values():
            if first.source is not None:
                by_parent.setdefault(first.source.parent, []).append(first.source)
        everywhere = {folder for folders in by_parent.values() for folder in folders}
        entries: dict[Path, dict[str, Value]] = {}
        for parent, folders in by_parent.items():
            # Only a folder that is meant for skills is searched; any other may be as large as the home.
            is_for_skills = "skills" in parent.name.lower() and parent not in self._sources
            held = list(walk_source(parent, within=None, archive=None)) if is_for_skills else []
            others = [
                glob.escape(each.relative)
                for each in held
                if real(each.folder) not in everywhere or real(each.folder).name != each.folder.name
            ]
            if len(others) >= len(folders) or not {each.folder for each in held} >= set(folders):
                entries |= {folder: {"path": self.written(folder)} for folder in folders}
            else:
                entries[parent] = {"path": self.written(parent)} | ({"exclude": others} if others else {})
        return entries

    @cached_property
    def _sources(self) -> dict[Path, bool]:
        """The manifest's local sources, and whether each gives all that it holds to every agent."""
        return {real(path): not (it.agents or it.include or it.exclude) for it, _, path in local_sources(self._locator)}

    def _destination(self) -> tuple[Path, str | None]:
        """A folder of skills that every agent may get; and how to write it, if it is no source yet."""
        top = self.source.path.parent
        for folder, is_open in self._sources.items():
            # A copy in an agent's own folder would reach that agent, whoever it is for.
            is_an_agents = folder.parent.name.startswith((".", "dot_", "dot-", "private_dot_")) and folder.parent != top
            if is_open and not (is_an_agents or (folder / SKILL_FILE).exists()):
                return folder, None
        is_free = real(top / "skills") not in self._sources and not any((top / "skills").glob("*"))
        name = "skills" if is_free else "imported-skills"
        return real(top / name), f"./{name}"

    def _ledger(self, path: Path) -> list[OwnFile]:
        """The version gate looks for mcptoon's baselines beside the skills, so they move with them."""
        ledgers, entries = Ledgers(), dict[str, Value]()
        for name, originals in self._copied.items():
            for each in originals:
                if (record := ledgers.record(name, each.folder.parent)) is not None:
                    entries.setdefault(name, {"hash": record.hash, "version": record.version})
        self.findings.diagnostics += ledgers.problems
        before = read_bytes(path) if entries else None
        try:
            known = json.loads(before or b"{}")
        except ValueError:
            known = None
        if not (entries and is_map(known)):
            return []
        if not self._section.version_gate:
            message = "mcptoon's baselines are kept beside the skills, but the version gate is off"
            remedy = "Set `version_gate: true` under `skills` to hold the skills to them."
            self.findings.diagnostics.append(warning("mcptoon-ledger", message, remedy))
        return [OwnFile(path, before, (json.dumps(entries | known, indent=2) + "\n").encode(), None)]


def _node(original: HandMade) -> Node:
    if is_link_at(original.folder):
        return Node(kind="link", content=link_text(original.folder))
    return Node(kind="folder", content=original.tree.digest)
