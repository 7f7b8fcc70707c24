"""Where logins are kept: one for each manifest, server name and URL. This needs neither the SDK nor HTTP."""

import contextlib
import hashlib
import os
import re
import shutil
import sqlite3
from pathlib import Path

from ...bundle import BUNDLE_FILE, TEMPLATE, BadBundle, Bundle, ServerSpec
from ...core.private_files import make_private_folder, read_json, write_json

_RENAMED, _SHARED = "renamed.json", "shared"


class Login:
    def __init__(self, tokens: Path, bundle: Bundle, name: str, url: str) -> None:
        self._tokens, self._bundle, self._name, self._url = tokens, bundle, name, url
        self._manifest = bundle.main_manifest or bundle.manifest
        self._unowned = tokens / "oauth" / _digest(url)
        """0.1.0 kept one login for each URL, and did not note which server it was made for."""

    @property
    def folder(self) -> Path:
        """The URL is part of it, so that an entry that is pointed elsewhere cannot take its token along."""
        names = [self._name]
        while True:
            top = _server_folder(self._tokens, self._manifest, names[-1])
            if (folder := top / _digest(self._url)).is_dir() or (later := _unapplied_name(top)) in (None, *names):
                return folder
            names.append(later or "")

    @property
    def has_unowned(self) -> bool:
        return self._unowned.is_dir() and _holds_tokens(self._unowned)

    def create(self) -> None:
        """Raises OSError."""
        is_new = not (folder := self.folder).is_dir()
        folders = [*reversed(folder.parents[:3]), folder]
        make_private_folder(*folders)
        for each in folders if is_new else ():
            each.chmod(0o700)

    def inherit(self) -> None:
        """Takes the login of 0.1.0, if no other server can have made it. Raises OSError."""
        if not self._unowned.is_dir() or (self._unowned / _SHARED).exists():
            return
        if len(owners := self._possible_owners()) > 1:
            # Removing one of them later would not tell whose account it is.
            (self._unowned / _SHARED).touch(0o600)
        elif owners == {(self._manifest, self._name)} and not self.folder.is_dir():
            self.adopt()

    def adopt(self) -> None:
        """It moves, so only one server can ever have it. Raises OSError."""
        folder = self.folder
        make_private_folder(*reversed(folder.parents[:3]))
        if folder.is_dir() and self._unowned.is_dir():
            shutil.rmtree(folder)
        with contextlib.suppress(FileNotFoundError):  # Another gateway was first.
            os.rename(self._unowned, folder)

    def _possible_owners(self) -> set[tuple[str, str]]:
        bundles = [(self._manifest, self._bundle)]
        for path in self._tokens.parent.glob(f"gateways/*/{BUNDLE_FILE}"):
            with contextlib.suppress(OSError, BadBundle):
                bundles.append(((bundle := Bundle.parse(path.read_bytes())).manifest, bundle))
        servers = [(at, each) for at, bundle in bundles for each in bundle.servers if _may_be_at(each, self._url)]
        people = [(at, each) for at, each in servers if (each.oauth or {}).get("grant") != "client_credentials"]
        return {(manifest, each.name) for manifest, each in people or servers}


def rename_logins(tokens: Path, manifest: str, applied: Path, name: str, new_name: str) -> None:
    """What a removed server left under the new name goes, or it would pass for this one's. Raises OSError."""
    old, new = (_server_folder(tokens, manifest, each) for each in (name, new_name))
    if new.is_dir():
        shutil.rmtree(new)
    if old.is_dir():
        os.rename(old, new)
        (new / _RENAMED).unlink(missing_ok=True)
        write_json(old / _RENAMED, [new_name, str(applied), _written_at(applied)])


def _unapplied_name(folder: Path) -> str | None:
    """Until a rename is applied, the bundle knows the server by its old name. After that the name is free."""
    with contextlib.suppress(TypeError, ValueError):
        name, applied, written = read_json(folder / _RENAMED)
        return name if _written_at(Path(applied)) == written else None
    return None


def _written_at(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.exists() else None


def _server_folder(tokens: Path, manifest: str, name: str) -> Path:
    return tokens / "logins" / _digest(f"{manifest}\0{name}")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]


def _may_be_at(spec: ServerSpec, url: str) -> bool:
    """Another server's variables are not known here, so each may stand for anything."""
    literals = TEMPLATE.sub("\0", spec.url or "").split("\0")
    return spec.may_log_in and re.fullmatch(".*".join(map(re.escape, literals)), url) is not None


def _holds_tokens(folder: Path) -> bool:
    """A logout left the file behind."""
    store = (folder / "oauth.sqlite3").absolute().as_uri()
    with contextlib.suppress(sqlite3.Error), contextlib.closing(sqlite3.connect(f"{store}?mode=ro", uri=True)) as db:
        return db.execute("SELECT 1 FROM entries WHERE key LIKE '%/tokens/%'").fetchone() is not None
    return False
