"""Does the probe pass five real servers on every seed, within 30 s each, and leave their data alone?

python3 dev.py bench probe_seeds [SEEDS]

It installs the pinned servers into .cache/ on first use, and needs npm.

A few tools need the name of a real file or branch, and are not timed.
"""

import importlib
import os
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any

from measure import machine, scratch_home, verdict

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
reference_servers: Any = importlib.import_module("support.reference_servers")
loopback: Any = importlib.import_module("support.loopback")


def main(seeds: int) -> int:
    results: dict[str, list[dict[str, Any]]] = {name: [] for name in reference_servers.NAMES}
    with scratch_home() as home, loopback.Loopback() as network:
        servers = {name: reference_servers.with_data(name, home.path / "data" / name) for name in results}
        before = reference_servers.contents(home.path / "data")
        environment = {"HOME": str(home.path), "PATH": os.defpath, "LANG": "C.UTF-8"}
        changed = 0
        for seed in range(1, seeds + 1):
            for name, runs in results.items():
                began = time.monotonic()
                done = reference_servers.probe_as_command(
                    network, servers[name], home.path, environment, "--seed", seed
                )
                if not done.out or "servers" not in done.json:
                    sys.exit(f"agentform probe {name} exited with {done.code}\n{done.err}")
                runs.append(done.json["servers"][0] | {"seconds": round(time.monotonic() - began, 1)})
                changed += reference_servers.contents(home.path / "data") != before
            print(f"seed {seed}:", *(f"{name} {runs[-1]['verdict']}" for name, runs in results.items()), flush=True)
    print(machine())
    for name, runs in results.items():
        print(_summary(name, runs))
    every = [run for runs in results.values() for run in runs]
    return verdict(
        {
            "probes that did not pass": (sum(run["verdict"] != "pass" for run in every), 0),
            "longest probe, s": (max(run["seconds"] for run in every), 30),
            "probes with changed data": (changed, 0),
        }
    )


def _summary(name: str, runs: list[dict[str, Any]]) -> str:
    def span(values: list[float | None]) -> str:
        known = [each for each in values if each is not None]
        return f"{min(known):g} to {max(known):g}" if known else "none"

    failed = Counter(check["name"] for run in runs for check in run["checks"] if check["status"] == "fail")
    return (
        f"{name}: {dict(Counter(run['verdict'] for run in runs))}, score {span([run['score'] for run in runs])}, "
        f"p95 {span([run['timed']['p95_ms'] for run in runs])} ms, calls {span([run['calls'] for run in runs])}, "
        f"took {span([run['seconds'] for run in runs])} s, failed checks {dict(failed)}"
    )


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 20))
