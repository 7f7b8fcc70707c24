"""Folders that exist where a server runs. A tool that reads one refuses any path that is made up."""

import os
from functools import cached_property
from pathlib import Path

from ..bundle import TEMPLATE, ServerSpec


class Places:
    """Each is spelled for the server, whose working folder may not be ours."""

    def __init__(self, spec: ServerSpec, cache: Path) -> None:
        self._spec, self._cache = spec, cache

    @property
    def _start(self) -> str:
        """Read late, since starting the server may set a variable that it names."""
        return _filled(self._spec.cwd or ".")

    @cached_property
    def folders(self) -> list[str]:
        """Its working folder, then those on its command line, to which it may be confined."""
        words = [word.partition("=")[2] if word.startswith("-") else word for word in map(_filled, self._spec.args)]
        named = [word for word in map(os.path.expanduser, words) if word and os.path.isdir(Path(self._start, word))]
        return list(dict.fromkeys([".", *named]))

    @cached_property
    def repositories(self) -> list[str]:
        """Those that hold one of the folders, or else an empty one."""
        if self._spec.url:
            return self.folders
        roots = [root for folder in reversed(self.folders) if (root := self._repository_of(folder))]
        return list(dict.fromkeys(roots)) or [self._empty_repository()]

    def _repository_of(self, folder: str) -> str | None:
        here = Path(self._start, folder).resolve()
        for steps, each in enumerate((here, *here.parents)):
            if os.path.exists(each / ".git"):
                return os.path.normpath(Path(folder, *[".."] * steps))
        return None

    def _empty_repository(self) -> str:
        """Always at one path, so that two reports can be compared."""
        root = self._cache / "empty-repository"
        try:
            for name in ("objects", "refs"):
                (root / ".git" / name).mkdir(parents=True, exist_ok=True)
            (root / ".git" / "HEAD").write_bytes(b"ref: refs/heads/main\n")
        except OSError:
            # The report then lists the tool as not timed, with its refusal.
            return "."
        return str(root)


def _filled(template: str) -> str:
    return TEMPLATE.sub(lambda match: os.getenv(match[1]) or match[2] or "" if match[1] else "${", template)
