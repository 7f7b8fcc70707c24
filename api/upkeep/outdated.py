"""Every pin of a manifest, beside the newest version of what it pins."""

import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Literal

from ...compiler.commands.pipeline import open_context
from ...compiler.kinds.kind import Context
from ...compiler.runtime.packages import Package, packages_of
from ...compiler.sources.git_cache import list_refs
from ...compiler.sources.remote import COMMIT, Remote, RemoteError, is_local
from ...compiler.sources.store import Part
from ...compiler.workspace.host import Options, data_folder, real
from ...compiler.workspace.version_order import is_higher
from ...schema.diagnostics import Refusal, refuse_on_errors
from ...schema.frozen import frozen
from ...schema.manifest.model import PROMPT_KINDS, Manifest, Source
from ...schema.manifest.problems import Keys
from . import versions
from .published import status_warnings
from .registry import Registry

State = Literal["current", "behind", "unpinned", "failed"]
_AT_ONCE = 32
_RELEASE = r"(\D*)(\d+(?:\.\d+)+)"


@frozen
class Standing:
    resource: str
    """`servers/NAME`, or a git source as the lock names it."""
    kind: Literal["npm", "pypi", "registry", "git"]
    name: str
    current: str | None
    latest: str | None = None
    problem: str | None = None
    package: Package | None = None
    refs: tuple[Keys, ...] = ()
    """The sources whose `ref` is the pin, as a release's tag or a commit is. Otherwise the pin is in the lock."""

    @property
    def state(self) -> State:
        if self.problem is not None:
            return "failed"
        if self.current is None:
            return "unpinned"
        is_ordered = self.kind in ("npm", "pypi")
        is_behind = is_higher(self.latest or "", self.current) if is_ordered else self.latest != self.current
        return "behind" if is_behind else "current"


def git_sources(manifest: Manifest) -> Iterator[tuple[Keys, Source]]:
    lists: dict[Keys, Sequence[Source]] = {(kind,): getattr(manifest, kind) for kind in ("plugins", *PROMPT_KINDS)}
    lists["skills", "sources"] = manifest.skills.sources if manifest.skills else ()
    return (((*keys, index), each) for keys, listed in lists.items() for index, each in enumerate(listed) if each.git)


def outdated(options: Options) -> list[Standing]:
    refuse_on_errors((context := open_context(options)).source.diagnostics)
    return standings(context)


def standings(context: Context, wanted: Callable[[str], bool] = lambda _: True) -> list[Standing]:
    manifest = context.source.manifest
    servers = {name: each for name, each in manifest.servers.items() if wanted(f"servers/{name}")}
    packages = list(packages_of({name: each for name, each in servers.items() if each.from_registry is None}))
    with ThreadPoolExecutor(_AT_ONCE) as pool, Registry(manifest.registry) as registry:
        jobs = [
            *_packages(context, packages, pool),
            *(_published(registry, name, each.from_registry) for name, each in servers.items() if each.from_registry),
            *(job for job in _repositories(context) if wanted(job[0].resource)),
        ]
        return list(pool.map(_answered, jobs))


_Job = tuple[Standing, Callable[[], str]]


def _answered(job: _Job) -> Standing:
    standing, ask = job
    try:
        return replace(standing, latest=ask())
    except Refusal as refusal:
        return replace(standing, problem=refusal.diagnostics[0].message)
    except RemoteError as problem:
        return replace(standing, problem=str(problem))


def _packages(context: Context, packages: Sequence[Package], pool: ThreadPoolExecutor) -> Iterator[_Job]:
    folder, servers = context.source.path.parent, context.source.manifest.servers
    indexes = {each: versions.own_index(servers[each.server].env) for each in packages}
    usual = {each for each in packages if each.runner == "npx" and not (each.index_options or indexes[each])}
    together: Future[dict[str, str]] | None = None
    if usual:
        together = pool.submit(versions.newest_on_npm, sorted({each.name for each in usual}), folder)

    def ask(package: Package) -> str:
        known = together.result().get(package.name) if together and package in usual else None
        return known or versions.newest(package, folder, indexes[package])

    for each in packages:
        kind = "npm" if each.runner == "npx" else "pypi"
        yield Standing(f"servers/{each.server}", kind, each.name, each.version, package=each), partial(ask, each)


def _published(registry: Registry, server: str, pin: str) -> _Job:
    name, _, version = pin.partition("@")

    def ask() -> str:
        status_warnings(entry := registry.entry(name))
        return entry.server.version

    return Standing(f"servers/{server}", "registry", name, version), ask


def _repositories(context: Context) -> Iterator[_Job]:
    pins, store = context.workspace.lock_section.pins, Part(real(data_folder(context.machine) / "git"))
    remotes: dict[str, tuple[Remote, list[Keys]]] = {}
    for keys, entry in git_sources(context.source.manifest):
        remote = context.locator.remote(entry, keys)
        remotes.setdefault(remote.pin, (remote, []))[1].append(keys)
    # A marketplace may name other repositories. If it names a commit or a tag there, that moves with the marketplace.
    for pin in pins.keys() - remotes if any(each.plugin for each in context.source.manifest.plugins) else ():
        url, _, ref = pin.partition("#")
        if not (is_local(url) or re.fullmatch(COMMIT, ref)):
            remotes[pin] = Remote(url, url, ref or None), []
    for pin, (remote, places) in remotes.items():
        ref = remote.ref or ""
        standing = Standing(pin, "git", remote.shown, pins[pin].commit if pin in pins else None)
        if re.fullmatch(COMMIT, ref):
            yield replace(standing, current=ref, refs=tuple(places)), partial(_tip, store, replace(remote, ref=None))
        elif places and re.fullmatch(_RELEASE, ref):
            yield replace(standing, current=ref, refs=tuple(places)), partial(_newest_release, store, remote)
        else:
            yield standing, partial(_tip, store, remote, standing.current)


def _tip(store: Part, remote: Remote, pinned: str | None = None) -> str:
    commit = list_refs(store, remote)[0]
    return pinned if pinned and pinned.startswith(commit) else commit


def _newest_release(store: Part, remote: Remote) -> str:
    """Among the tags that are spelled like the ref, so that no pre-release and no other product's tag is taken."""
    best = remote.ref or ""
    prefix = re.sub(_RELEASE, r"\1", best)
    for tag in list_refs(store, remote, tags=True)[1]:
        release = re.fullmatch(_RELEASE, tag)
        if release and release[1] == prefix and is_higher(release[2], best.removeprefix(prefix)):
            best = tag
    return best
