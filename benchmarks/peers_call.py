"""One tool call from a shell, with the server's start, beside mcptoon's."""

import json

from contenders import agentform_for
from installs import MCPTOON_SETTINGS, python_program
from measure import FLOOR_COMMAND, Aim, Budgets, print_table, scratch_home, typical
from stdio_client import UPSTREAM

RUNS, QUICK_RUNS = 11, 3
ARGUMENTS = '{"text": "hello"}'


def measure_call(quick: bool) -> Budgets:
    with scratch_home() as ours, scratch_home() as theirs:
        agentform_for(ours, {"s0": {"command": UPSTREAM[0], "args": list(UPSTREAM[1:])}})
        theirs.write("mcptoon.json", json.dumps({"servers": {"s0": {"transport": "stdio", "command": list(UPSTREAM)}}}))
        settings = {"MCPTOON_CONFIG_FILE": str(theirs.path / "mcptoon.json"), **MCPTOON_SETTINGS}
        command = [python_program("mcptoon"), "call", "s0", "echo", ARGUMENTS]
        floor = [*FLOOR_COMMAND, "call", *UPSTREAM]
        rounds = [
            (ours.run("tool", "call", "s0/echo", ARGUMENTS), theirs.cost(command, settings), ours.cost(floor, {}))
            for _ in range(1 + (QUICK_RUNS if quick else RUNS))
        ]
    costs = [typical(each).cpu_seconds for each in zip(*rounds[1:], strict=True)]
    print_table("One call from a shell", ["agentform", "mcptoon", "floor"], {"CPU, s": costs})
    return {"a call's CPU, as a multiple of mcptoon's": (costs[0] / costs[1], Aim(1))}
