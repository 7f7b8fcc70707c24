"""Paths as GitHub knows them: from the top of the checkout."""

import os
from pathlib import Path


def in_checkout(file: str) -> str | None:
    """None for a file outside it."""
    path = Path(os.path.abspath(file))
    # Only the folder is resolved, since a skill's view is itself a link.
    path = Path(os.path.realpath(path.parent), path.name)
    if workspace := os.environ.get("GITHUB_WORKSPACE"):
        top = Path(os.path.realpath(workspace))
        # A workflow may check out into a folder of its workspace. Any repository further in is a submodule.
        candidates = [folder for folder in reversed(path.parents) if folder.is_relative_to(top)]
    else:
        top = Path.cwd()
        candidates = [top, *top.parents]
    root = next((folder for folder in candidates if os.path.exists(folder / ".git")), top)
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else None
