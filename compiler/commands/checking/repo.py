"""`check --repo`: compare a checkout's tracked files with the manifest, on a machine that is not the owner's."""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ....schema.diagnostics import Diagnostic, Location, Refusal, error, refuse_on_errors, warning
from ....schema.frozen import frozen
from ....schema.loading.loader import ManifestSource
from ....schema.secrets import quoted_name
from ....schema.stored.ownership import OwnedView, Ownership
from ....schema.values import ABSENT, KeyPath, lookup
from ....targets.runtime.bundling import launcher_name
from ....targets.spec.machine import Machine
from ...apply.checkout_home import CheckoutHome, in_scratch_home
from ...engine.forcing import NO_FORCING, Forcing
from ...engine.items import ViewChanges, reconcile_views
from ...engine.nodes import node_at
from ...engine.plan import Plan, Setup
from ...engine.unmanaged import find_unmanaged
from ...kinds.servers.claims import Target
from ...kinds.servers.resolve import Desired, resolve
from ...kinds.skills.views import View, desired_views
from ...runtime.needs import with_skills_and_pins
from ...workspace.git.home_places import SYSTEMS, home_places
from ...workspace.git.layouts import Layout, home_name
from ...workspace.git.repository import repository, run
from ...workspace.host import MANIFEST_NAME, Options, gateway_folder, real
from ...workspace.machines import machines_for
from ...workspace.workspace import Workspace, choose_profile, open_manifest
from ..content import Content, gather_content
from ..local_file import tracking_warnings
from ..planner import Observed, compare, observe
from .owners_paths import PLACEHOLDERS, owners_paths

_UNTRACKED = "not tracked by git"
_ABOUT_THIS_MACHINE = ("interrupted", "dotfiles-pending")


@frozen
class _Variation:
    """The manifest under one profile and system, with placeholders for its paths."""

    profile: str | None
    machine: Machine
    content: Content
    probe: Desired


@frozen
class _Fit:
    plan: Plan
    strays: list[str]
    """The entries in its files that only another profile or system has."""

    @property
    def distance(self) -> tuple[int, ...]:
        # Each of the first two would otherwise pass by leaving something committed out of the comparison.
        plan = self.plan
        return -len(plan.files), len(self.strays), plan.has_changes, sum(plan.summary().values())


def plan_repo(options: Options, base: str | None, as_check: Callable[[Plan], Plan]) -> Plan:
    """The plan under the profile and system that fit the files best. `as_check` drops what a check does not count."""
    source, workspace = open_manifest(options, stateless=True, local=False)
    if (repo := repository(source.path.parent)) is not None:
        run(repo, "rev-parse", "--git-dir")  # A git that refuses would pass for one that tracks nothing.
    launcher = gateway_folder(workspace.machine, source.path) / launcher_name(workspace.machine.os)
    paths = {"home": str(workspace.machine.home), "launcher": str(launcher)}
    if workspace.in_project or options.home is not None:
        return _Check(source, CheckoutHome(workspace), paths, as_check).best(options.profile, base)
    with tempfile.TemporaryDirectory(prefix="agentform-") as folder:
        workspace = in_scratch_home(workspace, real(Path(folder)))
        profiles = (None, *source.manifest.profiles)
        targets = [each for profile in profiles for each in resolve(source, workspace.machine, profile).targets]
        home = CheckoutHome(workspace, home_places(source, workspace.machine, targets))
        try:
            # Nothing here is on record as ours, so without force every difference would be called a conflict.
            check = _Check(source, home, paths, as_check, Forcing(True))
            return home.as_in_checkout(check.best(options.profile, base))
        except Refusal as refusal:
            raise Refusal(*map(home.reworded, refusal.diagnostics)) from None


class _Check:
    def __init__(
        self,
        source: ManifestSource,
        home: CheckoutHome,
        paths: Mapping[str, str],
        as_check: Callable[[Plan], Plan],
        forcing: Forcing = NO_FORCING,
    ) -> None:
        """`paths` are this machine's, for an entry that shows none of its owner's."""
        self.source, self.home, self.paths, self.as_check = source, home, paths, as_check
        self.forcing = forcing
        self.workspace, self.tracking = home.workspace, home.workspace.tracking

    def best(self, profile: str | None, base: str | None) -> Plan:
        source, variations = self.source, self._variations(profile, base)
        entries = {(real(t.path), claim.path) for v in variations for t in v.probe.targets for claim in t.claims}
        fit = min((self._fit(each, entries) for each in variations), key=lambda each: each.distance)
        if fit.plan.has_changes and not self.workspace.in_project:
            fit = next(self._exact_fits_on_windows(variations, entries), fit)
        plan, remarks = fit.plan, tracking_warnings(source)
        if fit.strays and not plan.has_changes:
            strays = ", ".join(fit.strays)
            message = f"no one profile and system has all the committed entries: {strays} must be from another"
            remarks.append(error("mixed-profiles", message, "Apply under one profile, and commit all that it changes."))
        theirs = self._declared_by_others() if plan.unmanaged else set[tuple[str, str]]()
        return replace(
            plan,
            diagnostics=(*plan.diagnostics, *remarks),
            setups=tuple(map(self._setup, variations)),
            unmanaged=tuple(each for each in plan.unmanaged if (each.kind, each.name) not in theirs),
        )

    def _variations(self, asked: str | None, base: str | None) -> list[_Variation]:
        """Refuses unless the manifest is valid under each."""
        source = self.source
        profiles = [None, *source.manifest.profiles] if asked is None else [choose_profile(source, asked, None)]
        found: list[_Variation] = []
        diagnostics: list[Diagnostic] = []
        for profile in profiles:
            content = gather_content(source, self.workspace, profile, base=base)
            for machine in machines_for(source.manifest, self.workspace.machine):
                variation = self._variation(profile, machine, content)
                problems = [*variation.probe.diagnostics, *content.diagnostics]
                # A manifest may be meant for use with a profile only.
                if profile is None and len(profiles) > 1 and any(each.code == "profile-var" for each in problems):
                    diagnostics += [each for each in problems if each.code != "profile-var"]
                else:
                    diagnostics += problems
                    found.append(variation)
        refuse_on_errors(diagnostics)
        return found

    def _variation(self, profile: str | None, machine: Machine, content: Content) -> _Variation:
        layout = self.workspace.layout
        probe = resolve(self.source, machine, profile, PLACEHOLDERS, more_servers=content.servers, layout=layout)
        return _Variation(profile, machine, content, probe)

    def _exact_fits_on_windows(self, tried: list[_Variation], entries: set[tuple[Path, KeyPath]]) -> Iterator[_Fit]:
        """Windows starts programs in its own way, and nothing else need show that the owner uses it."""
        if any(each.machine.os == "windows" for each in tried):
            return
        for each in {each.profile: each for each in tried}.values():
            variation = self._variation(each.profile, replace(each.machine, os="windows"), each.content)
            fit = self._fit(variation, entries) if _is_valid(variation.probe) else None
            if fit is not None and fit.plan.files and not (fit.plan.has_changes or fit.strays):
                yield replace(fit, plan=replace(fit.plan, system="windows"))

    def _setup(self, variation: _Variation) -> Setup:
        bundle = with_skills_and_pins(variation.probe.bundle, self.source, self.workspace, variation.content.skills)
        return Setup(self.source, replace(variation.probe, bundle=bundle), variation.profile, self._system(variation))

    def _system(self, variation: _Variation) -> str | None:
        tells_apart = any(server.when and server.when.os for server in self.source.manifest.servers.values())
        return variation.machine.os if tells_apart else None

    def _fit(self, variation: _Variation, entries: set[tuple[Path, KeyPath]]) -> _Fit:
        source, workspace, content = self.source, self.workspace, variation.content
        views, remarks = desired_views(source, workspace, content.skills)
        kept = [view for view in views if self._is_view_compared(view)]
        desired, targets = self._wanted(variation, workspace.layout)
        owned = [workspace.places.path(name) for file in workspace.owns.files for name in file.paths]
        only = set(filter(self._is_compared, map(real, [*(target.path for target in targets), *owned])))
        if workspace.layout.top is None and (workspace.in_project or not (only or kept)):
            remedy = "Run it in a checkout, or leave --repo out to compare this machine's files."
            location = Location(str(source.path.parent))
            raise Refusal(error("no-repository", "--repo needs a git repository", remedy, location))

        old: list[str] = []
        if not workspace.in_project:
            targets, old = self._in_committed_form(variation, targets)
            as_linked = [_as_its_owner_linked_it(view, source.path.parent) for view in kept]
            pairs = zip(as_linked, kept, strict=True)
            old += _by_folder([view.name for view, wanted in pairs if _has_become_relative(view, wanted)], [])
            kept, workspace = as_linked, _owning(workspace, as_linked)
        paths = {view.path for view in kept}
        changes = reconcile_views(workspace, kept, content.archive, only=lambda p: p in paths or self._is_compared(p))
        observed = self._observe(targets, only)
        plan = compare(workspace, observed, changes, content, "apply", variation.profile, forcing=self.forcing)

        diagnostics = [*desired.diagnostics, *content.diagnostics, *remarks, *plan.diagnostics]
        diagnostics = [each for each in diagnostics if each.code not in _ABOUT_THIS_MACHINE]
        if old:
            message = f"paths of one machine are committed in {', '.join(dict.fromkeys(old))}"
            diagnostics.append(warning("machine-paths", message, "The next `agentform apply` makes them portable."))
        if not (only or kept or self.home.unreadable):
            remedy = "If it does under other names, run `agentform apply` where they are linked, and commit the lock."
            diagnostics.append(warning("nothing-tracked", "git tracks none of the agents' files", remedy))
        strays = {
            (site.path, path)
            for site, before in observed
            for file, path in entries
            if file == site.path and path not in site.claims and lookup(before.document.value, path) is not ABSENT
        }
        found = find_unmanaged(source, workspace, targets, observed, content.skills, views, self._is_compared)
        plan = replace(
            plan,
            diagnostics=tuple(diagnostics),
            skipped=self._skipped(targets, owned, only, [view for view in views if view.path not in paths], kept),
            system=self._system(variation),
            unmanaged=tuple(each for each in found if not each.entry or (each.path, each.entry[1]) not in strays),
        )
        return _Fit(self.as_check(plan), sorted({quoted_name(str(path[-1])) for _, path in strays}))

    def _wanted(self, variation: _Variation, layout: Layout | None) -> tuple[Desired, list[Target]]:
        """A file that only another system has, as below `Library`, is held to what that system would write."""
        desired = self._resolve(variation, variation.machine, layout)
        targets = list(desired.targets)
        for system in SYSTEMS if self.home.differs_by_system else ():
            if _is_valid(other := self._resolve(variation, replace(variation.machine, os=system), layout)):
                known = {self.home.origin(real(each.path)) for each in targets}
                more = (each for each in other.targets if self.home.origin(real(each.path)) not in known)
                targets += [each for each in more if self._is_in_git(each.path)]
        return desired, targets

    def _resolve(self, variation: _Variation, machine: Machine, layout: Layout | None) -> Desired:
        """With the paths of the machine that wrote the files, where entries hold any."""

        def under(paths: Mapping[str, str]) -> Desired:
            servers = variation.content.servers
            return resolve(self.source, machine, variation.profile, paths, more_servers=servers, layout=layout)

        targets = under(PLACEHOLDERS).targets
        return under({**self.paths, **owners_paths(self._observe(targets))})

    def _in_committed_form(self, variation: _Variation, targets: list[Target]) -> tuple[list[Target], list[str]]:
        """A file that 0.1.0 wrote holds absolute paths, and still works. Also gives the names of such files."""

        def differences(these: list[Target]) -> dict[Path, int]:
            observed = self._observe(these)
            plan = compare(self.workspace, observed, ViewChanges(), variation.content, "apply", variation.profile)
            return {file.path: sum(len(entry.fields) for entry in file.entries) for file in plan.files}

        if not any((now := differences(targets)).values()):
            return targets, []
        earlier = self._wanted(variation, None)[1]
        nearer = {path for path, count in differences(earlier).items() if count < now.get(path, 0)}
        old = [each for each in earlier if real(each.path) in nearer]
        names = dict.fromkeys(self.workspace.places.name(each.path) for each in old)
        return [*(each for each in targets if real(each.path) not in nearer), *old], list(names)

    def _observe(self, targets: list[Target], only: set[Path] | None = None) -> Observed:
        only = set(filter(self._is_compared, (real(each.path) for each in targets))) if only is None else only
        return observe(self.workspace, [each for each in targets if real(each.path) in only], only)

    def _is_compared(self, path: Path) -> bool:
        if self.home.origin(path) != path or self.tracking.is_tracked(path):
            return True
        # What a project is missing altogether is drift, or a forgotten `git add` would pass.
        return self.workspace.in_project and not os.path.lexists(path) and not self.tracking.is_ignored(path)

    def _is_in_git(self, path: Path) -> bool:
        return path in self.home.unreadable or self._is_compared(real(path))

    def _is_view_compared(self, view: View) -> bool:
        """So is one that a linked folder lacks, if an apply would have put it in git's sight."""
        if self._is_compared(view.path):
            names = (each.name for each in view.path.rglob("*")) if view.tree and self.home.layout.is_chezmoi else ()
            return all(home_name(name) == name for name in names)
        is_portable = view.node.kind != "link" or not os.path.isabs(view.node.content)
        is_due = view.path.parent in self.home.recorded and is_portable and not os.path.lexists(view.path)
        return is_due and not self.tracking.is_ignored(view.path)

    def _skipped(
        self, targets: list[Target], owned: list[Path], only: set[Path], views: Sequence[View], kept: list[View]
    ) -> tuple[tuple[str, str], ...]:
        in_git = {(each.agent.id, each.path.name) for each in targets if self._is_in_git(each.path)}
        files = [*(each.path for each in targets if (each.agent.id, each.path.name) not in in_git), *owned]
        names = [self.workspace.places.name(path) for path in files if real(path) not in only]
        renamed = [view.name for view in views if self._is_compared(view.path)]
        views = [view for view in views if view.path.parent not in self.home.unreadable and view.name not in renamed]
        names += _by_folder([view.name for view in views], kept)
        used = {each.path for each in targets}
        rows = [row for path, row in self.home.unreadable.items() if path in used or path.is_dir()]
        rows += [(name, "chezmoi renames some of its files") for name in renamed]
        return tuple(dict.fromkeys([*rows, *((name, _UNTRACKED) for name in names)]))

    def _declared_by_others(self) -> set[tuple[str, str]]:
        """There is no state here to say what the repository's other manifests own, so their own word counts."""
        top, mine = self.workspace.layout.top, self.source.path
        names = self.tracking.tracked_names(top) if top else ()
        paths = {top / name for name in names if top and name.rpartition("/")[2] == MANIFEST_NAME}
        paths |= {mine.parent / name for name in self.workspace.lock.manifests}
        found: set[tuple[str, str]] = set()
        for path in paths - {mine} if not self.workspace.in_project else ():
            try:
                source, workspace = open_manifest(Options(path), stateless=True, local=False)
                if not workspace.in_project:
                    workspace = replace(workspace, machine=self.workspace.machine, store=self.workspace.store)
                    content = gather_content(source, workspace, None, gate=False)
                    targets = resolve(source, workspace.machine, None, more_servers=content.servers).targets
                    servers = {*source.manifest.servers, *(str(c.path[-1]) for t in targets for c in t.claims)}
                    found |= {*(("server", name) for name in servers), *(("skill", s.name) for s in content.skills)}
            except Refusal:
                continue  # Its entries stay listed, and its own check says what is wrong with it.
        return found


def _is_valid(desired: Desired) -> bool:
    return not any(each.severity == "error" for each in desired.diagnostics)


def _has_become_relative(committed: View, wanted: View) -> bool:
    return os.path.isabs(committed.node.content) and not os.path.isabs(wanted.node.content)


def _as_its_owner_linked_it(view: View, manifest_folder: Path) -> View:
    """A committed link names the skill by where the checkout, or the cache, is on its owner's machine."""
    found = node_at(view.path) if view.node.kind == "link" else None
    inside = view.source.is_relative_to(manifest_folder)
    tail = view.source.relative_to(manifest_folder).parts if inside else view.source.parts[-1:]
    if found is not None and found.kind == "link" and Path(found.content).parts[-len(tail) :] == tail:
        return replace(view, node=found)
    return view


def _owning(workspace: Workspace, views: list[View]) -> Workspace:
    """There is no state here to say which views are ours, so every committed one counts as ours."""
    owns = Ownership(views=tuple(OwnedView(path=view.name, node=view.node) for view in views))
    return replace(workspace, record=workspace.record.model_copy(update={"owns": owns}))


def _by_folder(names: list[str], compared: list[View]) -> list[str]:
    """A folder stands for its views where none of them was compared."""
    busy = {view.name.rpartition("/")[0] for view in compared}
    return [name if (folder := name.rpartition("/")[0]) in busy else f"{folder}/" for name in names]
