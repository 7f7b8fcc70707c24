"""From a source as the manifest names it to a folder on this machine."""

import os
import posixpath
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from ...schema.diagnostics import Refusal, error
from ...schema.frozen import frozen
from ...schema.loading.loader import ManifestSource
from ...schema.manifest.model import Source
from ...schema.manifest.problems import Keys, subject
from ...schema.references import BadReference, literal
from ...schema.stored.lock import Pin
from ...targets.spec.machine import Machine
from ..workspace.host import cache_folder, data_folder, real
from ..workspace.variables import ProfileOnly, Variables
from .remote import COMMIT, Remote, RemoteError, is_local, public_url
from .store import Part, Receipt, is_untouched

_PORTABLE_PATHS = {"home": "~", "manifest": "."}


@frozen
class Located:
    folder: Path
    """Real."""
    origin: str
    """For people: as the manifest names it, without credentials."""
    fetched: bool
    pin: str | None = None
    """Its key in the lock's pins."""
    checkout: Path | None = None
    """For a fetched source, the top of its commit's tree, which no link may leave."""
    repository: str | None = None
    """For a fetched source, the repository's short name."""
    submodules: tuple[Path, ...] = ()
    """For a fetched source, where its repository has submodules, which are not fetched."""


def never(pin: str) -> bool:
    return False


class Locator:
    """`refresh` says, by a pin's key, whether to ask the repository again what its ref stands for."""

    def __init__(
        self,
        source: ManifestSource,
        machine: Machine,
        profile: str | None,
        pins: Mapping[str, Pin],
        *,
        refresh: Callable[[str], bool] = never,
    ) -> None:
        self.source, self.machine = source, machine
        self.pins: dict[str, Pin] = {}
        """Those used so far."""
        self._locked, self._refresh = pins, refresh
        self._failures: dict[str, RemoteError] = {}
        self._store = real(data_folder(machine) / "git")
        paths = {"home": str(machine.home), "manifest": str(source.path.parent)}
        self._variables = Variables(source.manifest, profile, paths)

    def path(self, text: str, keys: Keys) -> Path:
        """Absolute, with links unresolved. It need not exist."""
        return self._absolute(self._fill(text, keys))

    def folder(self, entry: Source, keys: Keys) -> Located:
        if entry.git is not None:
            return self._fetched(entry, keys)
        written, at = entry.path or ".", (*keys, "path")
        path = self.path(written, at)
        self._require_folder(path, f"the source `{written}`", at, "A relative path starts at the manifest's folder.")
        return Located(real(path), written, fetched=False)

    def remote(self, entry: Source, keys: Keys) -> Remote:
        shown = public_url(self._portable(entry.git or "", (*keys, "git")))
        ref = None if entry.ref is None else self._portable(entry.ref, (*keys, "ref"))
        url = self._fill(entry.git or "", (*keys, "git"))
        try:
            remote = Remote(url, shown, ref)
        except RemoteError as problem:
            raise self._refusal((*keys, problem.key), problem.code, str(problem), problem.remedy) from None
        return Remote(str(self._absolute(url)), shown, ref) if is_local(url) else remote

    def _fetched(self, entry: Source, keys: Keys) -> Located:
        remote = self.remote(entry, keys)
        shown, pin = remote.shown, remote.pin
        inside = self._fill(entry.path or ".", (*keys, "path")).replace("\\", "/")
        part = Part(self._store, posixpath.normpath(inside), is_whole=keys[0] == "plugins")
        try:
            commit, receipt = self._stored(part, remote, pin)
        except RemoteError as problem:
            self._failures[pin] = problem
            raise self._refusal((*keys, problem.key), problem.code, str(problem), problem.remedy) from None
        checkout = self._store / commit
        folder, at = real(checkout / inside), (*keys, "path")
        submodules = tuple(checkout / name for name in receipt.submodules)
        if not folder.is_relative_to(checkout):
            message = f"the path `{inside}` leads out of the repository {shown}"
            raise self._refusal(at, "path-escapes", message, "Name a folder inside it, from its top.")
        if any(map(folder.is_relative_to, submodules)):
            message = f"`{inside}` in {pin} lies in a submodule, and those are not fetched"
            raise self._refusal(at, "no-source", message, "Name the submodule's own repository as `git`.")
        self._require_folder(folder, f"`{inside}` in {pin}", at, "With `git`, it starts at the repository's top.")
        origin = pin if folder == checkout else f"{pin} ({inside})"
        name = re.split(r"[/\\:]", re.sub(r"[/\\]*(?:\.git)?[/\\]*$", "", shown))[-1]
        return Located(folder, origin, True, pin, checkout, name, submodules)

    def _stored(self, part: Part, remote: Remote, pin: str) -> tuple[str, Receipt]:
        """The commit to use, once that part of it is in the store."""
        if pin in self._failures:
            raise self._failures[pin]
        known = self.pins.get(pin) or (None if self._refresh(pin) else self._locked.get(pin))
        commit = known.commit if known else None
        if commit is None and remote.ref is not None and re.fullmatch(COMMIT, remote.ref.lower()):
            commit = remote.ref.lower()
        if commit is None or (receipt := part.receipt(commit)) is None:
            commit = self._fetch(part, remote, commit)
            if (receipt := part.receipt(commit)) is None:
                message = f"files of {remote.shown} vanished from {part.store} as they were stored"
                raise RemoteError("git-cache", message, "Run the command again.")
        self.pins[pin] = Pin(commit=commit)
        return commit, receipt

    def _fetch(self, part: Part, remote: Remote, commit: str | None) -> str:
        from .git_cache import fetch_part, take_over

        try:
            return fetch_part(part, remote, commit)
        except RemoteError:
            if commit is None or not is_untouched(cached := cache_folder(self.machine) / "git" / commit):
                raise
            take_over(part, remote, commit, cached)
            return commit

    def _portable(self, text: str, keys: Keys) -> str:
        """The text as the lock holds it, which is the same on every machine and under every profile."""
        manifest = self.source.manifest
        readings = {
            self._fill(text, keys, Variables(manifest, profile, _PORTABLE_PATHS))
            for profile in (None, *manifest.profiles)
        }
        if len(readings) > 1:
            raise self._varies(keys)
        return readings.pop()

    def _varies(self, keys: Keys) -> Refusal:
        message = f"{subject(keys)} differs between profiles, and all of them share one lock"
        return self._refusal(keys, "not-portable", message, "Use no var here that a profile sets.")

    def _fill(self, text: str, keys: Keys, portable: Variables | None = None) -> str:
        try:
            filled = literal((portable or self._variables).fill(text).text)
        except BadReference as problem:
            if isinstance(problem, ProfileOnly) and portable:
                raise self._varies(keys) from None
            code = "profile-var" if isinstance(problem, ProfileOnly) else "bad-reference"
            raise self._refusal(keys, code, str(problem), problem.remedy) from None
        if filled is None:
            remedy = "Use ${path.home}, ${path.manifest} or a var."
            if keys[-1:] == ("git",):
                remedy += " To sign in, use a git credential helper or SSH."
            raise self._refusal(keys, "bad-path", f"{subject(keys)} cannot hold an environment reference", remedy)
        if not filled.strip() or re.search(r"[\x00-\x1f]", filled):
            message = f"{subject(keys)} is empty, or holds a control character, once its vars are filled in"
            raise self._refusal(keys, "bad-path", message, "Correct those vars.")
        return filled

    def _absolute(self, text: str) -> Path:
        if text.startswith(("~\\", ".\\", "..\\")):  # Written on Windows, and read on every system.
            text = text.replace("\\", "/")
        if text == "~" or text.startswith("~/"):
            text = str(self.machine.home) + text[1:]
        return Path(os.path.normpath(self.source.path.parent / text))

    def _require_folder(self, path: Path, what: str, keys: Keys, hint: str) -> None:
        if os.path.isdir(path):
            return
        if os.path.exists(path):
            raise self._refusal(keys, "not-a-folder", f"{what} is not a folder", "Name the folder that holds it.")
        if os.path.islink(path):
            raise self._refusal(
                keys, "link-loop", f"{what} is a link that leads nowhere, or in a circle", "Correct it."
            )
        raise self._refusal(keys, "no-source", f"{what} does not exist", f"Correct the path. {hint}")

    def _refusal(self, keys: Keys, code: str, message: str, remedy: str) -> Refusal:
        return Refusal(error(code, message, remedy, self.source.locate(*keys)))
