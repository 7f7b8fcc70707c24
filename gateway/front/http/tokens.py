"""The tokens that open a shared gateway: one private file for each agent."""

import contextlib
import os
from pathlib import Path
from urllib.parse import quote

from ...core.private_files import make_private_folder

TOKEN_VARIABLE = "AGENTFORM_TOKEN"
CLIENT_HEADER = "agentform-client"
"""Tells stateless callers with one token apart."""
DEFAULT_HOLDER = "default"
"""Whose token it is where there are no agents."""


def token_path(folder: Path, agent: str) -> Path:
    return folder / "serve" / f"{quote(agent, safe='')}.token"


def token_for(folder: Path, agent: str) -> str:
    """Made on first need. Of several processes that make it at once, all get the same one. Raises OSError."""
    path = token_path(folder, agent)
    if not path.exists():
        make_private_folder(folder, path.parent)
        staged = path.with_name(f".{os.urandom(8).hex()}")
        try:
            with open(staged, "x", encoding="ascii", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(os.urandom(32).hex() + "\n")
            with contextlib.suppress(FileExistsError):
                os.link(staged, path)
        finally:
            staged.unlink(missing_ok=True)
    if not (token := path.read_text("ascii", "ignore").strip()):
        raise OSError(f"{path} is empty. Delete it to get a new token")
    return token


def take_given_token() -> str | None:
    """It leaves the environment, so that no child inherits it."""
    return os.environ.pop(TOKEN_VARIABLE, "").strip() or None
