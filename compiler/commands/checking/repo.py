"""`check --repo`: compare a checkout's tracked files with the manifest, on a machine that is not the owner's."""

import os
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ....schema.diagnostics import Diagnostic, Location, Refusal, error, refuse_on_errors, warning
from ....schema.frozen import frozen
from ....schema.loading.loader import ManifestSource
from ....schema.secrets import quoted_name
from ....schema.stored.ownership import OwnedView, Ownership, stored_kind
from ....schema.values import ABSENT, KeyPath, Value, is_list, lookup
from ....targets.spec.machine import Machine
from ...apply.checkout_home import CheckoutHome, in_scratch_home
from ...engine.claims import Desired, Doc, Item, Link
from ...engine.compare import compare
from ...engine.nodes import node_at
from ...engine.plan import Forcing, Plan, Setup
from ...engine.sites import Observed
from ...kinds.filling import own_paths
from ...kinds.kind import Context
from ...kinds.registry import terms_of
from ...workspace.git.home_places import SYSTEMS
from ...workspace.git.layouts import home_name
from ...workspace.git.repository import repository, run
from ...workspace.host import MANIFEST_NAME, Options, real
from ...workspace.machines import machines_for
from ...workspace.workspace import Workspace, choose_profile, open_manifest
from ..local_file import tracking_warnings
from ..pipeline import gather, places_in_home, plan_changes, read_files, resources, want

_UNTRACKED = "not tracked by git"
_ABOUT_THIS_MACHINE = ("interrupted", "dotfiles-pending")
# Private-use characters, so that no real path holds them.
PLACEHOLDERS = {"home": "/\ue000", "manifest": "/\ue001", "launcher": "/\ue002"}
_ANY_PLACEHOLDER = re.compile(f"({'|'.join(PLACEHOLDERS.values())})")
_ABSOLUTE_PATH = r"((?:/|[A-Za-z]:[\\/]).*?)"


class _Variation:
    """The manifest under one profile and system, with placeholders for its paths."""

    def __init__(self, context: Context, machine: Machine) -> None:
        self.context = replace(context, machine=machine)
        self.probe = want(self.context)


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
    paths = own_paths(source, workspace.machine)
    if workspace.in_project or options.home is not None:
        return _Check(source, CheckoutHome(workspace), paths, as_check).best(options.profile, base)
    with tempfile.TemporaryDirectory(prefix="agentform-") as folder:
        workspace = in_scratch_home(workspace, real(Path(folder)))
        profiles = (None, *source.manifest.profiles)
        contexts = [Context(source, workspace, profile, workspace.machine) for profile in profiles]
        docs = [doc for each in contexts for doc in want(each).docs]
        home = CheckoutHome(workspace, places_in_home(contexts[0], docs))
        try:
            # Nothing here is on record as ours, so without force every difference would be called a conflict.
            check = _Check(source, home, paths, as_check, force=True)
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
        *,
        force: bool = False,
    ) -> None:
        """`paths` are this machine's, for an entry that shows none of its owner's."""
        self.source, self.home, self.paths, self.as_check = source, home, paths, as_check
        self.forcing = Forcing(force)
        self.workspace, self.tracking = home.workspace, home.workspace.tracking

    def best(self, profile: str | None, base: str | None) -> Plan:
        source, variations = self.source, self._variations(profile, base)
        entries = {(real(claim.doc.path), claim.path) for each in variations for claim in each.probe.values}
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
            setups=tuple(Setup(source, v.probe, v.context.profile, self._system(v)) for v in variations),
            unmanaged=tuple(each for each in plan.unmanaged if (each.kind, each.name) not in theirs),
        )

    def _variations(self, asked: str | None, base: str | None) -> list[_Variation]:
        """Refuses unless the manifest is valid under each."""
        source = self.source
        profiles = [None, *source.manifest.profiles] if asked is None else [choose_profile(source, asked, None)]
        workspace = self.workspace
        here = Context(source, workspace, None, workspace.machine, workspace.layout, PLACEHOLDERS, gate=True, base=base)
        found: list[_Variation] = []
        diagnostics: list[Diagnostic] = []
        for profile in profiles:
            context = gather(replace(here, profile=profile))
            for machine in machines_for(source.manifest, self.workspace.machine):
                variation = _Variation(context, machine)
                problems = variation.probe.diagnostics
                # A manifest may be meant for use with a profile only.
                if profile is None and len(profiles) > 1 and any(each.code == "profile-var" for each in problems):
                    diagnostics += [each for each in problems if each.code != "profile-var"]
                else:
                    diagnostics += problems
                    found.append(variation)
        refuse_on_errors(diagnostics)
        return found

    def _exact_fits_on_windows(self, tried: list[_Variation], entries: set[tuple[Path, KeyPath]]) -> Iterator[_Fit]:
        """Windows starts programs in its own way, and nothing else need show that the owner uses it."""
        if any(each.context.machine.os == "windows" for each in tried):
            return
        for each in {each.context.profile: each.context for each in tried}.values():
            variation = _Variation(each, replace(each.machine, os="windows"))
            fit = self._fit(variation, entries) if variation.probe.is_valid else None
            if fit is not None and fit.plan.files and not (fit.plan.has_changes or fit.strays):
                yield replace(fit, plan=replace(fit.plan, system="windows"))

    def _system(self, variation: _Variation) -> str | None:
        tells_apart = any(server.when and server.when.os for server in self.source.manifest.servers.values())
        return variation.context.machine.os if tells_apart else None

    def _fit(self, variation: _Variation, entries: set[tuple[Path, KeyPath]]) -> _Fit:
        source, workspace, context = self.source, self.workspace, variation.context
        desired = self._wanted(replace(context, needs_items=True))
        views, kept = desired.items, [view for view in desired.items if self._is_view_compared(view)]
        owned = [workspace.places.path(name) for file in workspace.owns.files for name in file.paths]
        only = set(filter(self._is_compared, map(real, [*(doc.path for doc in desired.docs), *owned])))
        if workspace.layout.top is None and (workspace.in_project or not (only or kept)):
            remedy = "Run it in a checkout, or leave --repo out to compare this machine's files."
            location = Location(str(source.path.parent))
            raise Refusal(error("no-repository", "--repo needs a git repository", remedy, location))

        old: list[str] = []
        if not workspace.in_project:
            desired, old = self._in_committed_form(context, desired)
            as_linked = [_as_its_owner_linked_it(view, source.path.parent) for view in kept]
            pairs = zip(as_linked, kept, strict=True)
            old += _by_folder([view.shown for view, wanted in pairs if _has_become_relative(view, wanted)], [])
            kept, workspace = as_linked, _owning(workspace, as_linked)
        paths = {view.path for view in kept}
        compared = replace(desired, items=kept)
        observed = read_files(context, compared, self._is_compared)
        forced = replace(context, workspace=workspace, forcing=self.forcing)
        plan = plan_changes(forced, compared, observed, self._is_compared)

        diagnostics = [*desired.diagnostics, *plan.diagnostics]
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
        wanted = {view.path for view in views}
        found = (each for each in plan.unmanaged if each.path not in wanted)
        plan = replace(
            plan,
            diagnostics=tuple(diagnostics),
            skipped=self._skipped(desired.docs, owned, only, [view for view in views if view.path not in paths], kept),
            system=self._system(variation),
            unmanaged=tuple(each for each in found if not each.entry or (each.path, each.entry[1]) not in strays),
        )
        return _Fit(self.as_check(plan), sorted({quoted_name(str(path[-1])) for _, path in strays}))

    def _wanted(self, context: Context) -> Desired:
        """A file that only another system has, as below `Library`, is held to what that system would write."""
        desired = self._as_written(context)
        for system in SYSTEMS if self.home.differs_by_system else ():
            other = self._as_written(replace(context, machine=replace(context.machine, os=system), needs_items=False))
            known = {self.home.origin(real(doc.path)) for doc in desired.docs}
            more = (doc for doc in other.docs if other.is_valid and self.home.origin(real(doc.path)) not in known)
            desired = _joined(desired, desired.docs, other, [doc for doc in more if self._is_in_git(doc.path)])
        return desired

    def _as_written(self, context: Context) -> Desired:
        """With the paths of the machine that wrote the files, where entries hold any."""
        observed = read_files(context, want(replace(context, needs_items=False)), self._is_compared)
        return want(replace(context, paths={**self.paths, **owners_paths(observed)}))

    def _in_committed_form(self, context: Context, desired: Desired) -> tuple[Desired, list[str]]:
        """A file that 0.1.0 wrote holds absolute paths, and still works. Also gives the names of such files."""

        def differences(wanted: Desired) -> dict[Path, int]:
            wanted = replace(wanted, items=())
            plan = compare("apply", self.workspace, wanted, read_files(context, wanted, self._is_compared), terms_of)
            return {file.path: sum(len(entry.fields) for entry in file.entries) for file in plan.files}

        if not any((now := differences(desired)).values()):
            return desired, []
        earlier = self._wanted(replace(context, layout=None))
        nearer = {path for path, count in differences(earlier).items() if count < now.get(path, 0)}
        old = [doc for doc in earlier.docs if real(doc.path) in nearer]
        current = [doc for doc in desired.docs if real(doc.path) not in nearer]
        return _joined(desired, current, earlier, old), [self.workspace.places.name(doc.path) for doc in old]

    def _is_compared(self, path: Path) -> bool:
        if self.home.origin(path) != path or self.tracking.is_tracked(path):
            return True
        # What a project is missing altogether is drift, or a forgotten `git add` would pass.
        return self.workspace.in_project and not os.path.lexists(path) and not self.tracking.is_ignored(path)

    def _is_in_git(self, path: Path) -> bool:
        return path in self.home.unreadable or self._is_compared(real(path))

    def _is_view_compared(self, view: Item) -> bool:
        """So is one that a linked folder lacks, if an apply would have put it in git's sight."""
        if self._is_compared(view.path):
            names = (
                (each.name for each in view.path.rglob("*"))
                if view.node.kind == "folder" and self.home.layout.is_chezmoi
                else ()
            )
            return all(home_name(name) == name for name in names)
        is_portable = view.node.kind != "link" or not os.path.isabs(view.node.content)
        is_due = view.path.parent in self.home.recorded and is_portable and not os.path.lexists(view.path)
        return is_due and not self.tracking.is_ignored(view.path)

    def _skipped(
        self, docs: Sequence[Doc], owned: list[Path], only: set[Path], views: Sequence[Item], kept: list[Item]
    ) -> tuple[tuple[str, str], ...]:
        in_git = {(each.agent, each.path.name) for each in docs if self._is_in_git(each.path)}
        files = [*(each.path for each in docs if (each.agent, each.path.name) not in in_git), *owned]
        names = [self.workspace.places.name(path) for path in files if real(path) not in only]
        renamed = [view.shown for view in views if self._is_compared(view.path)]
        views = [view for view in views if view.path.parent not in self.home.unreadable and view.shown not in renamed]
        names += _by_folder([view.shown for view in views], kept)
        used = {each.path for each in docs}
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
                    desired = want(gather(Context(source, workspace, None, workspace.machine)))
                    found |= {(terms_of(kind).noun, name) for kind, name in resources(desired)}
            except Refusal:
                continue  # Its entries stay listed, and its own check says what is wrong with it.
        return found


def _joined(first: Desired, its: Sequence[Doc], second: Desired, others: Sequence[Doc]) -> Desired:
    """The first, with only these files of its own, and those of the second."""
    values = [*(each for each in first.values if each.doc in its), *(e for e in second.values if e.doc in others)]
    return replace(first, docs=[*its, *others], values=values)


def _has_become_relative(committed: Item, wanted: Item) -> bool:
    return os.path.isabs(committed.node.content) and not os.path.isabs(wanted.node.content)


def _as_its_owner_linked_it(view: Item, manifest_folder: Path) -> Item:
    """A committed link names its source by where the checkout, or the cache, is on its owner's machine."""
    if not isinstance(view.content, Link):
        return view
    found, source = node_at(view.path), view.content.source
    tail = source.relative_to(manifest_folder).parts if source.is_relative_to(manifest_folder) else source.parts[-1:]
    if found is not None and found.kind == "link" and Path(found.content).parts[-len(tail) :] == tail:
        return replace(view, content=Link(found.content, source))
    return view


def _owning(workspace: Workspace, views: list[Item]) -> Workspace:
    """There is no state here to say which views are ours, so every committed one counts as ours."""
    owns = Ownership(
        views=tuple(
            OwnedView(path=view.shown, node=view.node, kind=stored_kind(view.origin.terms.kind, None)) for view in views
        )
    )
    return replace(workspace, record=workspace.record.model_copy(update={"owns": owns}))


def _by_folder(names: list[str], compared: list[Item]) -> list[str]:
    """A folder stands for its views where none of them was compared."""
    busy = {view.shown.rpartition("/")[0] for view in compared}
    return [name if (folder := name.rpartition("/")[0]) in busy else f"{folder}/" for name in names]


def owners_paths(observed: Observed) -> dict[str, str]:
    """What most entries have for each placeholder. One home stands for all, so an entry that differs is drift."""
    votes = {placeholder: Counter[str]() for placeholder in PLACEHOLDERS.values()}
    for site, before in observed:
        for claim in site.claims.values():
            for field, wanted in claim.fields.items():
                for placeholder, path in _bindings(wanted, lookup(before.document.value, claim.path + field)):
                    votes[placeholder][path] += 1
    paths = {name: votes[mark].most_common(1)[0][0] for name, mark in PLACEHOLDERS.items() if votes[mark]}
    if Path(paths.get("launcher", "")).stem != "launch":  # Any other program in its place is an edit.
        paths.pop("launcher", None)
    return paths


def _bindings(wanted: Value, actual: Value) -> Iterator[tuple[str, str]]:
    if is_list(wanted) and is_list(actual):
        for pair in zip(wanted, actual, strict=False):
            yield from _bindings(*pair)
    elif isinstance(wanted, str) and isinstance(actual, str) and len(parts := _ANY_PLACEHOLDER.split(wanted)) > 1:
        # The first placeholder decides; matching further ones could take more than linear time.
        rest = re.escape(parts[2]) + (".*" if len(parts) > 3 else "")
        if match := re.fullmatch(re.escape(parts[0]) + _ABSOLUTE_PATH + rest, actual):
            yield parts[1], match[1]
