"""Asking a git source for one commit, with a scratch repository to receive it."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from ...schema.frozen import frozen
from .remote import PROTOCOLS, Remote, RemoteError

ANSWER_SECONDS = 30
TRANSFER_SECONDS = 300

_UNATTENDED = {
    "GIT_TERMINAL_PROMPT": "0",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GIT_ALLOW_PROTOCOL": ":".join(PROTOCOLS),
    "GIT_NO_REPLACE_OBJECTS": "1",
}
_SETTINGS = (f"core.hooksPath={os.devnull}", "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false")


@frozen
class TreeEntry:
    path: str
    blob: str
    size: int
    is_link: bool
    is_runnable: bool


class _Failed(RemoteError):
    """git gave up by itself, so asking in another way may work."""


class Fetcher:
    def __init__(self, remote: Remote, scratch: Path) -> None:
        try:
            from git import Git
        except ImportError:
            message = f"fetching {remote.shown} needs git, which is not on PATH"
            raise RemoteError("no-git", message, "Install git.") from None
        self.remote = remote
        self._git: Any = Git(scratch)
        # Inside a git hook these name the user's own repository.
        inherited = {"GIT_OBJECT_DIRECTORY": "repo/objects", "GIT_COMMON_DIR": "repo", "GIT_INDEX_FILE": "index"}
        places = {"GIT_DIR": "repo", "GIT_WORK_TREE": "."} | {k: v for k, v in inherited.items() if k in os.environ}
        if "GIT_ASKPASS" not in os.environ:  # Or git would turn to SSH_ASKPASS, which opens a window.
            self._git.update_environment(GIT_ASKPASS="")
        self._git.update_environment(**_UNATTENDED, **{name: str(scratch / place) for name, place in places.items()})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._git.clear_cache()

    def resolve(self) -> str:
        """The commit that the ref stands for now; an abbreviated id stays as it is."""
        ref = self.remote.ref or "HEAD"
        listed = self._run("ls-remote", "--", self.remote.url, ref, f"{ref}^{{}}")
        commits = {name: commit for commit, _, name in (line.partition("\t") for line in listed.splitlines())}
        for name in (ref, f"refs/{ref}", f"refs/tags/{ref}", f"refs/heads/{ref}"):
            if commit := commits.get(f"{name}^{{}}") or commits.get(name):
                return commit
        if re.fullmatch(r"[0-9a-f]{7,39}", ref):
            return ref
        missing = "default branch" if self.remote.ref is None else f"branch or tag `{ref}`"
        remedy = "Set `ref` to one that `git ls-remote` lists."
        raise RemoteError("no-ref", f"{self.remote.shown} has no {missing}", remedy, "ref")

    def tags(self) -> list[str]:
        listed = self._run("ls-remote", "--tags", "--refs", "--", self.remote.url)
        return [line.partition("\trefs/tags/")[2] for line in listed.splitlines()]

    def history(self, depth: int) -> list[str]:
        """Fetches the ref's latest commits, and returns them newest first."""
        self._run("init", "--quiet", "--template=")
        options = ("--quiet", "--no-tags", "--no-recurse-submodules", f"--depth={depth}")
        self._run("fetch", *options, "--", self.remote.url, self.remote.ref or "HEAD", seconds=TRANSFER_SECONDS)
        return self._run("rev-list", "--first-parent", "FETCH_HEAD").split()

    def fetch(self, commit: str) -> str:
        """Returns the commit's full id."""
        self._run("init", "--quiet", "--template=", f"--object-format={'sha256' if len(commit) == 64 else 'sha1'}")
        fetch = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules")
        try:
            self._run(*fetch, "--depth=1", "--", self.remote.url, commit, seconds=TRANSFER_SECONDS)
        except _Failed:
            # Some servers give out only what a ref names, or no shallow history.
            refs = ("+refs/heads/*:refs/fetched/heads/*", "+refs/tags/*:refs/fetched/tags/*")
            self._run(*fetch, "--update-shallow", "--", self.remote.url, *refs, seconds=TRANSFER_SECONDS)
        try:
            return self._run("rev-parse", "--verify", f"{commit}^{{commit}}").strip()
        except _Failed:
            remedy = (
                "Correct `ref`. If its history was rewritten, `agentform skill update` or `plugin update` pins anew."
            )
            raise RemoteError("no-commit", f"{self.remote.shown} has no commit {commit}", remedy, "ref") from None

    def entries(self, commit: str) -> tuple[list[TreeEntry], list[str]]:
        """Files and links, and the paths of submodules."""
        submodules: list[str] = []
        found: list[TreeEntry] = []
        for line in self._run("ls-tree", "-r", "-z", "--long", "--full-tree", commit).split("\0")[:-1]:
            facts, _, path = line.partition("\t")
            mode, kind, blob, size = facts.split()
            if kind == "blob":
                found.append(TreeEntry(path, blob, int(size), mode == "120000", mode == "100755"))
            else:
                submodules.append(path)
        return found, submodules

    def content(self, entry: TreeEntry) -> bytes:
        return self._git.get_object_data(entry.blob)[3]

    def _run(self, *arguments: str, seconds: float | None = None) -> str:
        seconds = seconds or ANSWER_SECONDS
        settings = [part for setting in _SETTINGS for part in ("-c", setting)]
        # In a session of its own ssh has no terminal to ask on, and git's helpers can be ended with it.
        handle = self._git.execute(["git", *settings, *arguments], as_process=True, start_new_session=True)
        process: subprocess.Popen[bytes] = handle.proc
        remedy = "Check the address, the network, and that `git ls-remote` reaches it without asking anything."
        try:
            output, said = process.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            message = f"cannot fetch {self.remote.shown}: git did not finish in {seconds:g} seconds"
            raise RemoteError("git-unreachable", message, remedy) from None
        finally:
            if process.returncode is None:
                _end(process)
        if process.returncode:
            lines = self.remote.without_secrets(said.decode(errors="replace")).strip().splitlines()
            cause = next((line for line in lines if not line.lower().startswith(("warning", "hint"))), "git failed")
            cause = re.sub(r"^(?:fatal|error): |[\x00-\x1f\x7f-\x9f]", "", cause)[:300]
            raise _Failed("git-unreachable", f"cannot fetch {self.remote.shown}: {cause}", remedy)
        return os.fsdecode(output)


def _end(process: "subprocess.Popen[bytes]") -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
