"""agentform beside its pinned peers, in turns on the same work. Exits with 1 if a target is missed.

The peers are installed into .cache/ on first use. Needs Linux.
"""

import argparse
import os
import signal
import sys
import time

from installs import VERSIONS, node_command, python_program
from measure import Budgets, go_offline, machine, verdict
from peers_call import measure_call
from peers_endurance import measure_endurance
from peers_gateway import measure_gateway
from peers_plan import measure_plan, measure_whole_setup

SECTIONS = {
    "plan": measure_plan,
    "setup": measure_whole_setup,
    "call": measure_call,
    "gateway": measure_gateway,
    "endurance": measure_endurance,
}
_NODE_PEERS = {"plan": "rulesync", "setup": "rulesync", "gateway": "mcporter"}


def main() -> int:
    parser = argparse.ArgumentParser(prog="dev.py bench peers", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)}; all by default")
    parser.add_argument("--quick", action="store_true", help="a short run, with noisier figures")
    parser.add_argument("--offline", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_intermixed_args()
    if unknown := [name for name in options.sections if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]}; choose from {', '.join(SECTIONS)}")
    if sys.platform != "linux":
        sys.exit("This benchmark reads /proc, so it needs Linux.")
    chosen = [name for name in SECTIONS if name in (options.sections or SECTIONS)]
    for name in _NODE_PEERS.keys() & chosen:  # Now, while there is a network.
        python_program("python")
        node_command(_NODE_PEERS[name])
    go_offline("--offline")
    # The gateways have sessions of their own, so only an orderly exit stops them.
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    print(f"{machine()}; {'only loopback' if options.offline else 'the network is not cut off'}")
    print(", ".join(f"{name} {version}" for name, version in VERSIONS.items()), end="\n\n")
    budgets: Budgets = {}
    for name in chosen:
        load, started = os.getloadavg()[0], time.monotonic()
        budgets |= SECTIONS[name](options.quick)
        took = time.monotonic() - started
        print(f"[{name}: {took:.0f} s; load average {load:.1f} before, {os.getloadavg()[0]:.1f} after]\n", flush=True)
    return verdict(budgets)


if __name__ == "__main__":
    sys.exit(main())
