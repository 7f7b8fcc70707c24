"""The npm and PyPI packages that servers' command lines name."""

import re
from collections.abc import Iterator, Mapping, Sequence

from ...schema.frozen import frozen
from ...schema.manifest.model import Server
from ...targets.servers.launch import after_cmd

_RUNNER = r"(?:.*[/\\])?(npx|uvx)(?:\.cmd|\.exe)?"
_NAMES_THE_PACKAGE = {"npx": ("-p", "--package"), "uvx": ("--from",)}
_NAMES_AN_INDEX = {
    "npx": ("--registry",),
    "uvx": ("--index", "--default-index", "-i", "--index-url", "--extra-index-url"),
}
_TAKES_A_VALUE = {
    "npx": "-c --call -w --workspace --registry --cache --prefix --userconfig --loglevel --node-options --script-shell",
    "uvx": "-p --python -w --with --with-editable --with-requirements -c --constraints -b --build-constraints "
    "--overrides --env-file --index --default-index -i --index-url --extra-index-url -f --find-links --index-strategy "
    "--keyring-provider -P --upgrade-package --resolution --prerelease --exclude-newer --reinstall-package "
    "--refresh-package --link-mode -C --config-setting --cache-dir --python-preference --color --allow-insecure-host "
    "--directory --project --config-file",
}
_PACKAGE = {
    "npx": r"((?:@[\w.-]+/)?\w[\w.-]*)(?:@([^:/]*))?",
    "uvx": r"(\w[\w.-]*(?:\[[\w,. -]*\])?) *([@=<>~!][^:/]*)?",
}
"""A name and its version. A path or a URL does not match."""
_EXACT = {"npx": r"[=v]?(\d+\.\d+\.\d+(?:[-+][\w.+-]+)?)", "uvx": r"(?:@|===?) *v?(\d[\w.!+-]*)"}


@frozen
class Package:
    server: str
    runner: str
    name: str
    version: str | None
    """None unless it is exact."""
    place: int
    """Among the server's `args`."""
    index_options: tuple[str, ...] = ()
    """Those of the runner that say where packages come from."""


def packages_of(servers: Mapping[str, Server]) -> Iterator[Package]:
    for name, server in servers.items():
        words = [server.command or "", *server.args]
        start = len(words) - len(after_cmd(words) or words)
        if found := re.fullmatch(_RUNNER, words[start], re.IGNORECASE):
            runner = found[1].lower()
            named, indexes = _read(runner, words[start + 1 :])
            for index, given in named:
                if package := "${" not in given and re.fullmatch(_PACKAGE[runner], given):
                    exact = re.fullmatch(_EXACT[runner], package[2] or "")
                    yield Package(
                        name, runner, package[1].partition("[")[0], exact and exact[1], start + index, indexes
                    )


def _read(runner: str, args: Sequence[str]) -> tuple[list[tuple[int, str]], tuple[str, ...]]:
    """The packages with their places, and the index options. What follows the first plain word is the server's."""
    named: list[tuple[int, str]] = []
    indexes: list[str] = []
    words = enumerate(args)
    for index, word in words:
        option, has_value, value = word.partition("=")
        if not word.startswith("-"):
            named = named or [(index, word)]
            break
        if word in ("--no", "--no-install"):  # It only runs what is installed.
            return [], ()
        if not has_value and word in (*_NAMES_THE_PACKAGE[runner], *_TAKES_A_VALUE[runner].split()):
            index, value = next(words, (index, ""))
        if option in _NAMES_THE_PACKAGE[runner]:
            named.append((index, value))
        elif option in _NAMES_AN_INDEX[runner]:
            indexes += (option, value)
    return named, tuple(indexes)
