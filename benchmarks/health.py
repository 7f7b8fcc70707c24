"""The wall time of `health` on 100 servers, when all answer and when one of them hangs."""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from measure import AGENTFORM, Aim, machine, scratch_home, verdict

SERVER = Path(__file__).resolve().parents[1] / "fixtures" / "servers" / "scripted.py"
SERVERS, TIMEOUT, RUNS = 100, 10, 3
CASES = {"none hung": None, "the first hung": 0, "the last hung": SERVERS - 1}
LIMIT = TIMEOUT + 2
"""A server that ignores SIGTERM gets a second before SIGKILL."""


def seconds(hung: int | None) -> float:
    """With nothing cached. The hung server also resists being stopped."""
    servers = {
        f"server-{number}": {
            "command": sys.executable,
            "args": ["-S", str(SERVER), "--name", str(number), *(["--hang", "--stubborn"] if number == hung else [])],
        }
        for number in range(SERVERS)
    }
    with scratch_home() as home:
        home.write("agentform.yaml", json.dumps({"version": 1, "agents": ["claude-code"], "servers": servers}))
        began = time.monotonic()
        done = subprocess.run(
            [AGENTFORM, "health", "--timeout", str(TIMEOUT), "--json"],
            cwd=home.path,
            env={"HOME": str(home.path), "PATH": os.defpath, "LANG": "C.UTF-8"},
            stdout=subprocess.PIPE,
        )
        took = time.monotonic() - began
    states = [row["state"] for row in json.loads(done.stdout)["servers"]]
    if states != ["timeout" if number == hung else "ok" for number in range(SERVERS)]:
        sys.exit(f"health gave the wrong states: {states}")
    return took


def main() -> int:
    print(f"{machine()}; {SERVERS} servers, --timeout {TIMEOUT}; the median of {RUNS} runs")
    # The cases take turns, so that a change in the machine's load falls on all of them.
    rounds = [{name: seconds(hung) for name, hung in CASES.items()} for _ in range(RUNS)]
    medians = {name: statistics.median(each[name] for each in rounds) for name in CASES}
    for name, figure in medians.items():
        print(f"{name:<16}{figure:6.1f} s")
    # Each server's time runs from its own launch, and the last is launched when the others have answered.
    waited = medians["the last hung"] - medians["none hung"]
    return verdict(
        {
            "seconds with the first hung": (medians["the first hung"], LIMIT),
            "seconds with the last hung": (medians["the last hung"], Aim(LIMIT)),
            "seconds added by the last": (waited, LIMIT),
        }
    )


if __name__ == "__main__":
    sys.exit(main())
