"""The newest versions of packages, as the user's own npm, uv or pip finds them."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ...compiler.runtime.packages import Package
from ...schema.diagnostics import Refusal, error
from ...schema.secrets import mask_text
from ...schema.values import Value, lookup

PATIENCE_SECONDS = 60
_VERSION = r"\d[\w.!+-]*"
_INDEX_VARIABLE = r"(?i)npm_config_registry|uv_(?:default_index|index|(?:extra_)?index_url)"
_QUIET_NPM = ("--no-update-notifier", "--fetch-retries=0", "--prefer-online")


def own_index(env: Mapping[str, str]) -> dict[str, str]:
    """Those of a server's variables that say where its package comes from."""
    return {name: value for name, value in env.items() if re.fullmatch(_INDEX_VARIABLE, name)}


def newest_on_npm(names: Iterable[str], folder: Path) -> dict[str, str]:
    """One npm asks for them all at once. What it does not answer is left to `newest`, which can say why."""
    wanted = dict.fromkeys(names, "*")
    with tempfile.TemporaryDirectory() as scratch, suppress(Refusal, ValueError):
        with Path(scratch, "package.json").open("w") as file:
            json.dump({"dependencies": wanted}, file)
        if (folder / ".npmrc").is_file():
            shutil.copy(folder / ".npmrc", scratch)
        rows: Value = json.loads(_run(["npm", "outdated", "--json", *_QUIET_NPM], Path(scratch), {}).stdout)
        answers = {name: str(lookup(rows, (name, "latest"))) for name in wanted}
        return {name: version for name, version in answers.items() if re.fullmatch(_VERSION, version)}
    return {}


def newest(package: Package, folder: Path, env: Mapping[str, str]) -> str:
    name, options, given = package.name, [os.path.expandvars(word) for word in package.index_options], ""
    if package.runner == "npx":
        command, pattern = ["npm", "view", name, "version", *_QUIET_NPM, *options], rf"^({_VERSION})$"
    elif shutil.which("uv"):
        # Without a build, none of the package's code runs. uvx fetches a Python that is new enough, so any will do.
        how = ("--no-deps", "--no-build", "--no-header", "--python", sys.executable, "--python-version", "3.14")
        command = ["uv", "pip", "compile", "-", "--quiet", "--refresh-package", name, *how, *options]
        pattern, given = rf"^[\w.-]+==({_VERSION})", name
    else:
        options = [{"--index": "--extra-index-url", "--default-index": "--index-url"}.get(o, o) for o in options]
        pip = "pip3" if shutil.which("pip3") else "pip"
        how = ("--no-input", "--retries=1", "--disable-pip-version-check", "--ignore-requires-python")
        command, pattern = [pip, "index", "versions", name, *how, *options], rf"^[\w.-]+ \(({_VERSION})\)"
    done = _run(command, folder, {key: os.path.expandvars(value) for key, value in env.items()}, given)
    if done.returncode == 0 and (found := re.search(pattern, done.stdout, re.MULTILINE)):
        return found[1]
    lines = [line for line in done.stderr.splitlines() if line.strip() and not line.lower().startswith("warn")]
    said = re.sub(r"://[^/\s]*@", "://", mask_text(" ".join(" ".join(lines[:3]).split())))[:240]
    raise _refusal(f"{command[0]} gave no version of {name}: {said or 'it printed nothing'}")


def _run(
    command: Sequence[str], folder: Path, env: Mapping[str, str], given: str = ""
) -> "subprocess.CompletedProcess[str]":
    if (program := shutil.which(command[0])) is None:
        raise _refusal(f"{command[0]} is not on PATH")
    try:
        return subprocess.run(
            [program, *command[1:]],
            cwd=folder,
            env={**os.environ, **env, "NO_COLOR": "1"},
            input=given,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=PATIENCE_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise _refusal(f"{command[0]} did not answer within {PATIENCE_SECONDS} s") from None
    except OSError as problem:
        raise _refusal(f"{command[0]} cannot be started: {problem.strerror}") from None


def _refusal(message: str) -> Refusal:
    return Refusal(error("unreachable", message, "Check the name, the network, and that program's settings."))
