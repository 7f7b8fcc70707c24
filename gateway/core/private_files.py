"""Small JSON files that only the user can read, shared between gateways that run at once."""

import contextlib
import json
import os
from pathlib import Path
from typing import Any


def make_private_folder(top: Path, *inner: Path) -> None:
    """`top` ignores itself, since stow may have folded its parent into a repository. Raises OSError."""
    for folder in (top, *inner):
        folder.mkdir(0o700, parents=True, exist_ok=True)
    with open(top / ".gitignore", "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        if not file.tell():
            file.write(b"*\n")


def read_json(path: Path) -> Any:
    """None if the file is missing or damaged: whatever is kept this way can be had again."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return None


def write_json(path: Path, value: object) -> None:
    """Whole or not at all. A cache that cannot be written must not fail a call, so errors are dropped."""
    staged = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        make_private_folder(path.parent.parent, path.parent)
        with open(staged, "w", encoding="ascii", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(json.dumps(value, separators=(",", ":")))
        os.replace(staged, path)
    except OSError:
        with contextlib.suppress(OSError):
            staged.unlink()
