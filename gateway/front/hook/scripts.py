"""Running the manifest's hooks, side by side, and reading their answers as the reference agent would."""

import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from typing import IO

from .events import Event, Json, is_object
from .verdicts import Verdict

_MOST_OUTPUT = 1024 * 1024


class _Run:
    """Through files, so that neither a script that reads nothing nor a child that it leaves behind holds us up."""

    def __init__(self, hook: Json, payload: Json, root: str, files: contextlib.ExitStack) -> None:
        self.hook, self.deadline = hook, time.monotonic() + hook["timeout"]
        given, self.out, self.err = (files.enter_context(tempfile.TemporaryFile()) for _ in range(3))  # noqa: SIM115
        given.write(json.dumps(payload).encode())
        given.seek(0)
        env = {**os.environ, "CLAUDE_PROJECT_DIR": root, "AGENTFORM_PROJECT": root, **hook.get("env", {})}
        self.process = subprocess.Popen(
            _command(hook),
            stdin=given,
            stdout=self.out,
            stderr=self.err,
            cwd=payload["cwd"] if os.path.isdir(payload["cwd"]) else None,
            env=env,
            start_new_session=True,
        )

    def finish(self) -> tuple[int | None, str, str]:
        """The exit code is None if it took too long."""
        try:
            code = self.process.wait(max(self.deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            code = None
            with contextlib.suppress(OSError):
                if sys.platform == "win32":
                    subprocess.run(
                        ["taskkill", "/T", "/F", "/PID", str(self.process.pid)], capture_output=True, check=False
                    )
                else:
                    os.killpg(self.process.pid, signal.SIGKILL)
        return code, _text(self.out), _text(self.err)


def run_scripts(calls: list[tuple[Json, Json]], event: Event, root: str, verdict: Verdict) -> None:
    """Each call is a hook and its payload. One that fails or takes too long blocks nothing."""
    with contextlib.ExitStack() as files:
        runs: list[_Run] = []
        for hook, payload in calls:
            try:
                runs.append(_Run(hook, payload, root, files))
            except OSError as problem:
                verdict.notes.append(f"The hook {hook['name']} did not start: {problem.strerror}.")
        for run in runs:
            _take(run.hook, *run.finish(), event, verdict)


def _take(hook: Json, code: int | None, out: str, err: str, event: Event, verdict: Verdict) -> None:
    # After a tool has run, some agents would hide its result for a block, and others not.
    blocks = verdict.context if event.name == "after_tool" else verdict.blocks
    unexplained = f"The hook {hook['name']} blocked this."
    if code == 2:
        blocks.append(err or unexplained)
    elif code is None:
        verdict.notes.append(f"The hook {hook['name']} was stopped after {hook['timeout']:g} s.")
    elif code:
        verdict.notes.append(f"The hook {hook['name']} ended with {code}. {err[-500:]}".strip())
    elif (answer := _object(out)) is None:
        verdict.context += [out] * bool(out and event.name in ("session_start", "prompt"))
    else:
        said = answer | (inner if is_object(inner := answer.get("hookSpecificOutput")) else {})
        decision = said.get("permissionDecision") or said.get("decision")
        reason = str(said.get("permissionDecisionReason") or said.get("reason") or said.get("stopReason") or "")
        if decision in ("block", "deny") or (said.get("continue") is False and event.name in ("prompt", "before_tool")):
            blocks.append(reason or unexplained)
        elif event.name == "before_tool":
            verdict.asks += [reason or f"The hook {hook['name']} asks first."] * (decision == "ask")
            verdict.approves |= decision in ("allow", "approve")
            verdict.arguments = changed if is_object(changed := said.get("updatedInput")) else verdict.arguments
        verdict.context += [str(text) for text in [said.get("additionalContext")] if text]
        verdict.notes += [str(text) for text in [said.get("systemMessage")] if text]


def _command(hook: Json) -> list[str] | str:
    program: str | None = hook.get("program")
    if sys.platform != "win32":
        # Scripts for the reference agent may count on bash.
        shell = "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh"
        return [shell, "-c", f"{shlex.quote(program)} {hook['line']}" if program else hook["line"]]
    import shutil

    start = [sys.executable] * (program or "").endswith(".py") + [program] * bool(program)
    git = shutil.which("git")
    beside_git = git and shutil.which("bash", path=os.path.join(os.path.dirname(os.path.dirname(git)), "bin"))
    if bash := beside_git or shutil.which("sh"):
        return [bash, "-c", " ".join([*(shlex.quote(str(each).replace("\\", "/")) for each in start), hook["line"]])]
    line = re.sub(r"\$\{(\w+)\}", r"%\1%", hook["line"])
    return f'cmd /d /s /c "{subprocess.list2cmdline(map(str, start))} {line}"'


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read(_MOST_OUTPUT).decode(errors="replace").strip()


def _object(text: str) -> Json | None:
    with contextlib.suppress(ValueError, RecursionError):
        return value if is_object(value := json.loads(text)) else None
    return None
