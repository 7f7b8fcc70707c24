"""The demo's stand-in for an agent: it starts an entry of an agent's file, and calls tools through it."""

import json
import os
import subprocess
import threading
from collections.abc import Callable, Generator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from ...schema.diagnostics import Refusal, error
from ..views.terminal import Json

_DEADLINE_SECONDS = 60
_NEEDED_TO_START = ("PATH", "SYSTEMROOT", "COMSPEC", "PATHEXT", "LD_LIBRARY_PATH")


@contextmanager
def started(entry: Json, home: Path) -> Generator[Callable[[str, Json], Json]]:
    """Gives a function that sends a request and returns its result."""
    env = {name: os.environ[name] for name in _NEEDED_TO_START if name in os.environ}
    env |= {"HOME": str(home), "USERPROFILE": str(home), **entry.get("env", {})}
    command = [entry["command"], *entry.get("args", ())]
    with subprocess.Popen(command, cwd=home, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        ids = count(1)

        def send(**message: object) -> None:
            assert process.stdin
            process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            process.stdin.flush()

        def request(method: str, params: Json) -> Json:
            send(id=next(ids), method=method, params=params)
            replies = (message for message in map(json.loads, process.stdout or ()) if "method" not in message)
            reply: Json = next(replies, Json())
            if "result" not in reply or reply["result"].get("isError"):
                message = f"the gateway failed at {method}: {reply or 'it stopped'}"
                raise Refusal(error("demo", message, "This is a bug; please report it."))
            return reply["result"]

        deadline = threading.Timer(_DEADLINE_SECONDS, process.kill)
        deadline.start()
        try:
            info = {"name": "agentform-demo", "version": "1"}
            request("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info})
            send(method="notifications/initialized")
            yield request
        finally:
            process.communicate()
            deadline.cancel()
