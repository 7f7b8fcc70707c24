"""Starting one agent without a terminal, and ending all that it has started."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from ...gateway.bundle import WITNESS_VARIABLE
from ...targets.spec.asking import Asking
from ...targets.spec.machine import Machine
from .borrowed_home import furnish
from .stand_in import StandIn

_ACCOUNTS = re.compile(
    r"(?:ANTHROPIC|OPENAI|GEMINI|GOOGLE_(?:GENAI|GEMINI)|CODEX|DASHSCOPE|MISTRAL|KIMI|MOONSHOT|OPENROUTER)_\w*(?:KEY|TOKEN|URL|HEADERS|VERTEXAI|GCA)"
    r"|GOOGLE_API_KEY|CLAUDE_CODE_(?:OAUTH\w+|USE_\w+)|COPILOT_PROVIDER_\w+"
)
"""Variables by which an agent would reach a real model."""
_MOST_OUTPUT = 8 * 1024 * 1024


@dataclass
class Seen:
    request: dict[str, Any] | None = None
    output: str = ""
    listing: str = ""
    events: set[str] = field(default_factory=set[str])
    """Those for which our hook was started."""
    failed_servers: set[str] = field(default_factory=set[str])
    timed_out: bool = False


@dataclass
class Interview:
    program: str
    asking: Asking
    machine: Machine
    cwd: Path
    env: Mapping[str, str]
    deadline: float
    stop: threading.Event

    def hold(self, servers: Sequence[str], *, is_scratch: bool) -> Seen:
        asking, seen = self.asking, Seen()
        with StandIn() as model, tempfile.TemporaryDirectory(prefix="agentform-", ignore_cleanup_errors=True) as folder:
            values = {"<url>": model.url, "<key>": model.key, "<folder>": Path(folder).as_posix()}

            def filled(text: str) -> str:
                return re.sub("|".join(values), lambda match: values[match[0]], text)

            for name, text in asking.files.items():
                Path(folder, name).write_bytes(filled(text).encode())
            env = {name: value for name, value in self.env.items() if not _ACCOUNTS.fullmatch(name)}
            env |= {
                name: filled(text) for name, text in {**asking.env, **(asking.trusting if is_scratch else {})}.items()
            }
            if asking.home:
                furnish(home := Path(folder, "home"), asking.home, self.machine)
                env[asking.home.variable] = str(home)
            direct = ",".join(filter(None, ("127.0.0.1", env.get("NO_PROXY") or env.get("no_proxy"))))
            witness = Path(folder, "events")
            env |= {
                "NO_PROXY": direct,
                "no_proxy": direct,
                "NO_COLOR": "1",
                "DO_NOT_TRACK": "1",
                "PWD": str(self.cwd),
                WITNESS_VARIABLE: str(witness),
            }
            with ThreadPoolExecutor(1) as pool:
                listing = asking.listing and pool.submit(
                    self._run, list(map(filled, asking.listing.arguments)), env, seen
                )
                if asking.session is not None:
                    self._converse(list(map(filled, asking.session)), env, servers, model, seen)
                seen.listing = listing.result() if listing else ""
            seen.request, seen.events = (
                model.first_request,
                set(witness.read_text().split() if witness.exists() else ()),
            )
        return seen

    def _converse(
        self, session: list[str], env: Mapping[str, str], servers: Sequence[str], model: StandIn, seen: Seen
    ) -> None:
        """An agent that ends because a required server failed is asked again without it."""
        requiring = self.asking.requiring
        while True:
            waited_for = [name for name in servers if requiring and name not in seen.failed_servers]
            more = [str(requiring).replace("<name>", name) for name in waited_for]
            seen.output += (output := self._run([session[0], *more, *session[1:]], env, seen))
            failed = {name for name in waited_for if re.search(rf"(?<![\w-]){re.escape(name)}:", output)}
            if model.requests or not failed or seen.timed_out:
                return
            seen.failed_servers |= failed

    def _run(self, arguments: Sequence[str], env: Mapping[str, str], seen: Seen) -> str:
        with tempfile.TemporaryFile() as output:
            process = subprocess.Popen(
                [self.program, *arguments],
                cwd=self.cwd,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            # Agents start servers in process groups of their own, so those are noted while they can be found.
            family: set[psutil.Process] = set()
            try:
                while process.poll() is None and not self.stop.wait(0.1):
                    with contextlib.suppress(psutil.Error):
                        family.update(psutil.Process(process.pid).children(recursive=True))
                    if time.monotonic() > self.deadline:
                        seen.timed_out = True
                        break
            finally:
                _end(process, family)
            output.seek(0)
            return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", output.read(_MOST_OUTPUT).decode(errors="replace"))


def _end(process: subprocess.Popen[bytes], family: set[psutil.Process]) -> None:
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    for each in family:
        with contextlib.suppress(psutil.Error):
            each.kill()
    process.wait()
