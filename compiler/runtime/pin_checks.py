"""What `validate` says about pins: packages without a version, and settings that the lock shows to do nothing."""

import re
from collections.abc import Iterator, Sequence

from ...schema.diagnostics import Diagnostic, suggestion, warning
from ...schema.loading.loader import ManifestSource
from ...schema.secrets import quoted_name
from ...schema.stored.lock import LockSection
from ...targets.runtime.bundling import Bundle, matches, split_glob
from ...targets.servers.launch import after_cmd
from .pinning import local_servers

_RUNNER = r"(?:.*[/\\])?(npx|uvx)(?:\.cmd|\.exe)?"
_NAMES_THE_PACKAGE = {"npx": ("-p", "--package"), "uvx": ("--from",)}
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
_EXACT = {"npx": r"[=v]?\d+\.\d+\.\d+([-+][\w.+-]+)?", "uvx": r"(@|===?) *v?\d[\w.!+-]*"}


def unpinned_packages(source: ManifestSource) -> Iterator[Diagnostic]:
    for name, server in source.manifest.servers.items():
        words = [server.command or "", *server.args]
        start = len(words) - len(after_cmd(words) or words)
        if not (server.enabled and (found := re.fullmatch(_RUNNER, words[start], re.IGNORECASE))):
            continue
        runner = found[1].lower()
        for index, given in _packages(runner, words[start + 1 :]):
            package = None if "${" in given else re.fullmatch(_PACKAGE[runner], given)
            if package and not re.fullmatch(_EXACT[runner], package[2] or ""):
                message = (
                    f"{runner} may run another version of {quoted_name(package[1].partition('[')[0])} at any start"
                )
                lookup = "`npm view PACKAGE version`" if runner == "npx" else "`pip index versions PACKAGE`"
                remedy = f"Add an exact version to its name, as in PACKAGE@1.2.3. {lookup} gives the newest."
                yield warning(
                    "unpinned-package", message, remedy, source.locate("servers", name, "args", start + index)
                )


def _packages(runner: str, args: Sequence[str]) -> list[tuple[int, str]]:
    """Each with its place. What follows the first plain word belongs to the server."""
    named: list[tuple[int, str]] = []
    words = enumerate(args)
    for index, word in words:
        option, has_value, value = word.partition("=")
        if not word.startswith("-"):
            return named or [(index, word)]
        if word in ("--no", "--no-install"):  # It only runs what is installed.
            return []
        if option in _NAMES_THE_PACKAGE[runner]:
            named.append((index, value) if has_value else next(words, (index, "")))
        elif word in _TAKES_A_VALUE[runner].split():
            next(words, None)
    return named


def idle_policies(source: ManifestSource, lock: LockSection, plugin_servers: Sequence[str]) -> Iterator[Diagnostic]:
    """Only where every server that a policy names is pinned is it known that no tool matches."""
    servers = [*source.manifest.servers, *plugin_servers]
    for index, policy in enumerate(source.manifest.policies):
        server_glob, tool_glob = split_glob(policy.match or "")
        named = [name for name in servers if matches(server_glob, name)]
        if not named or tool_glob == "*" or any(name not in lock.servers for name in named):
            continue
        tools = {tool for name in named for tool in lock.servers[name].tools}
        if not any(matches(tool_glob, tool) for tool in tools):
            remedy = f"{suggestion(tool_glob, tools)} If the lock is out of date, run `agentform lock --update`."
            at = source.locate("policies", index, "match")
            yield warning("policy-without-tool", "this policy matches no pinned tool", remedy, at)


def unguarded_servers(source: ManifestSource, lock: LockSection, bundle: Bundle) -> Iterator[Diagnostic]:
    """Where `gateway.pins` does more, or less, than its author would think."""
    private = local_servers(source)
    for spec in bundle.servers if bundle.pins != "off" else ():
        name, at = quoted_name(spec.name), source.locate("servers", spec.name)
        if spec.name in private:
            message = f"{name} is only in the local file, so it has no pins and its tools are not checked"
            yield warning("pins-unchecked", message, "To have it pinned, move it into the manifest.", at)
        elif not spec.routes:
            message = f"agents start {name} themselves, so `gateway.pins` cannot check its tools"
            yield warning("pins-unchecked", message, "Give it `route: wrap`, or run `agentform lock --check`.", at)
        elif spec.name not in lock.servers:
            fate = "withheld" if bundle.pins == "enforce" else "marked as new"
            yield warning("no-pins", f"{name} has no pins, so all its tools are {fate}", "Run `agentform lock`.", at)
