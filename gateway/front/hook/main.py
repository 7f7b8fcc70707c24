"""`hook run EVENT --agent ID`: a payload comes on stdin, and the verdict leaves as that agent expects it."""

import json
import os
import sys
from collections.abc import Callable, Sequence

from .events import NAMES, Event, Json, is_object
from .judging import judge
from .verdicts import reply

_OPTIONS = ("--agent", "--bundle", "--launcher", "--project", "--root-from", "--home", "-f")
_USAGE = "usage: agentform hook run EVENT --agent ID"
_MOST_BYTES, _PATIENCE = 64 * 1024 * 1024, 20
_NEWEST_BUNDLE = 2

Finder = Callable[[dict[str, str], str], bytes | None]
"""Gives the bundle in the rarer cases, from the options and the project's folder."""


def main(words: Sequence[str] | None = None, find_slowly: Finder | None = None) -> None:
    """`words` follow `hook run`. With `--strict` there is a deny to keep, so what cannot be judged is blocked."""
    words = sys.argv[3:] if words is None else words
    name, *rest = [word for word in words if word != "--strict"] or [""]
    options = dict(zip(rest[::2], rest[1::2], strict=False))
    if name not in NAMES or len(rest) % 2 or "--agent" not in options or not options.keys() <= set(_OPTIONS):
        sys.exit(_USAGE)
    try:
        code, out, err = _answer(name, options, find_slowly)
    except Exception as problem:  # Whatever went wrong, a deny must hold.
        is_strict = "--strict" in words
        cause = problem if isinstance(problem, OSError | ValueError) else repr(problem)
        code, out, err = (
            1 + is_strict,
            "",
            f"[agentform] The hook cannot decide{', and so blocks' * is_strict}: {cause}",
        )
    for stream, text in ((sys.stdout, out), (sys.stderr, err)):
        stream.buffer.write(text.encode(errors="replace"))
        stream.flush()
    os._exit(code)  # Nothing is left to clean up, and the agent is waiting.


def _answer(name: str, options: dict[str, str], find_slowly: Finder | None) -> tuple[int, str, str]:
    agent, native = options["--agent"], _payload()
    start = os.environ.get(options.get("--root-from", "")) or os.getcwd()
    data = _bundle(options, start) or (find_slowly and find_slowly(options, start))
    if not data:
        raise ValueError("the manifest has not been applied on this machine. Run `agentform apply`.")
    bundle: Json = json.loads(data)
    if bundle["version"] > _NEWEST_BUNDLE:
        raise ValueError("a newer agentform has applied the manifest. Upgrade this one.")
    section: Json = bundle.get("hooks") or {"agents": {}}
    dialects: dict[str, Json] = section["agents"]
    # One agent reports each tool's result as an empty prompt.
    if agent not in dialects or (name == "prompt" and native.get("prompt") == ""):
        return 0, "", ""
    # Some also run the reference agent's hooks, beside their own. Only the policies can be applied twice.
    if dialects[agent].get("is_borrowed") and any(each.get("telltale") in native for each in dialects.values()):
        section = section | {"scripts": [], "breakers": None}
    if witness := os.environ.get("AGENTFORM_WITNESS"):
        with open(witness, "a", encoding="utf-8") as file:
            file.write(f"{name}\n")
        section = section if name == "session_start" else section | {"scripts": []}
    event = Event(name, agent, native, dialects[agent])
    given = os.environ.get(event.dialect.get("root_variable", ""))
    root = os.path.dirname(bundle["manifest"]) if section.get("in_project") else given or top_of(event.cwd)
    return reply(judge(event, section, bundle["manifest"], root), event)


def _payload() -> Json:
    chunks, size = list[bytes](), 0
    while size <= _MOST_BYTES:
        if sys.platform != "win32":
            from select import select

            if not select([0], [], [], _PATIENCE)[0]:
                break
        chunks.append(os.read(0, 1024 * 1024))
        size += len(chunks[-1])
        if not chunks[-1]:
            break
    try:
        if is_object(payload := json.loads(b"".join(chunks).decode("utf-8-sig", "replace"))):
            return payload
    except (ValueError, RecursionError):
        pass
    raise ValueError(f"its input is not a JSON object of at most {_MOST_BYTES >> 20} MiB.")


def _bundle(options: dict[str, str], start: str) -> bytes | None:
    """Where `apply` puts it. The compiler's own way to find it takes longer to import than a call may take."""
    home, path = os.path.expanduser("~"), options.get("--bundle")
    if "--launcher" in options:
        pointer = _read(os.path.join(home, ".local/state/agentform/launchers", options["--launcher"] + ".bundle"))
        path = pointer and os.fsdecode(pointer)
    elif "--project" in options and (folder := _above(start, options["--project"])):
        from hashlib import sha256

        manifest = os.path.realpath(os.path.join(folder, options["--project"]))
        name = "~" + manifest.removeprefix(home) if manifest.startswith(home + os.sep) else manifest
        state = os.environ.get("XDG_STATE_HOME") or os.path.join(home, ".local/state")
        key = sha256(os.fsencode(name.replace(os.sep, "/"))).hexdigest()[:12]
        path = os.path.join(state, "agentform/gateways", key, "bundle.json")
    return _read(path) if path else None


def _read(path: str) -> bytes | None:
    try:
        with open(path, "rb") as file:
            return file.read()
    except FileNotFoundError:
        return None


def _above(folder: str, name: str) -> str | None:
    while not os.path.lexists(os.path.join(folder, name)):
        if folder == (folder := os.path.dirname(folder)):
            return None
    return folder


def top_of(cwd: str) -> str:
    return _above(cwd, ".git") or cwd
