"""An edit by the agent's own tools is progress. Its hook says so to the gateways of the same manifest."""

import hashlib
import os
from pathlib import Path

from ...core.private_files import read_json, write_json


def note_edit(cache: Path, manifest: str) -> None:
    write_json(_file(cache, manifest), os.urandom(8).hex())


def last_edit(cache: Path, manifest: str) -> object:
    """It changes with each edit."""
    return read_json(_file(cache, manifest))


def _file(cache: Path, manifest: str) -> Path:
    return cache / "edits" / hashlib.sha256(os.fsencode(manifest)).hexdigest()[:32]
