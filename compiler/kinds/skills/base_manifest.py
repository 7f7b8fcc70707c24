"""What the manifest said of the version gate at another commit."""

import os
from contextlib import suppress
from pathlib import Path

from ....schema.diagnostics import Refusal
from ....schema.files import encoding_of
from ....schema.manifest.fields import as_list
from ....schema.values import ABSENT, Value, is_list, lookup
from ....targets.formats.document import Document
from ....targets.formats.syntax import FormatError
from ...workspace.git.repository import file_at
from ...workspace.host import real


def had_gate(manifest: Path, ref: str) -> bool:
    return str(_setting(manifest, ref, set())).lower() in ("true", "yes", "on")


def _setting(path: Path, ref: str, seen: set[Path]) -> Value:
    """A file overrides those that it includes, and a later one an earlier."""
    seen.add(path)
    written = _read(path, ref)
    setting = lookup(written, ("skills", "version_gate"))
    names = as_list(lookup(written, ("include",)))
    for name in reversed(names if is_list(names) else []):
        if setting is ABSENT and (included := real(Path(os.path.normpath(path.parent / str(name))))) not in seen:
            setting = _setting(included, ref, seen)
    return setting


def _read(path: Path, ref: str) -> Value:
    """A file that was broken then, or lies in a submodule, says nothing: the change may be the one that mends it."""
    with suppress(Refusal, FormatError, UnicodeError):
        data = file_at(path, ref) or b""
        return Document.parse(data.decode(encoding_of(data)).encode(), "yaml").value
    return {}
