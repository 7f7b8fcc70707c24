"""A `plan` that finds nothing to do: its cost beside the peers', and how it grows with servers and skills."""

import os
import subprocess
import sys
from contextlib import ExitStack

from config_tools import AGENTS, Tool, agentform, floor, mcptoon, rulesync, rulesync_of_four, with_prompts
from measure import Aim, Budgets, Cost, print_table, scratch_home, typical

Size = tuple[int, int]
"""Servers and skills."""

FEW, MANY, MOST = 20, 200, 800
COMPARED: tuple[Size, ...] = ((FEW, 50), (MANY, 500))
ALONE: tuple[Size, ...] = ((FEW, 0), (MANY, 0), (MOST, 0))
RUNS, QUICK_RUNS = 7, 1
SHARE_OF_RULESYNC = 0.2
CPU_SECONDS, PEAK_MEGABYTES, CPU_SECONDS_WITH_SKILLS = 0.6, 80, 1.5
_SET_UPS = (agentform, rulesync, rulesync_of_four, mcptoon, floor)
NOISE = 1.5
"""How much dearer a further server may seem before growth counts as worse than linear. Quadratic would give 4.5."""


def measure_plan(quick: bool) -> Budgets:
    runs = QUICK_RUNS if quick else RUNS
    print(f"No-op plan: {len(AGENTS)} agents, a 1 MB .claude.json, the median of {runs}\n", flush=True)
    with ExitStack() as stack:
        tools = {
            size: [set_up(stack.enter_context(scratch_home()), *size) for set_up in set_ups]
            for sizes, set_ups in ((COMPARED, _SET_UPS), (ALONE, (agentform,)))
            for size in sizes
        }
        costs = _take_turns(tools, runs)
        missed = sum(not _sees_hidden_edit(tools[size][0]) for size in COMPARED)
    _report(tools[COMPARED[0]], costs)
    return _ratios(costs) | _own_budgets(costs) | {"edits that keep size and file time, missed by plan": (missed, 0)}


def measure_whole_setup(quick: bool) -> Budgets:
    """As many subagents, commands and rules each as there are skills."""
    sizes = ((FEW, 50), (5 * FEW, 250), (MANY, 500))
    with ExitStack() as stack:
        tools = {
            size: [
                with_prompts(set_up(stack.enter_context(scratch_home()), *size), size[1])
                for set_up in ((agentform, rulesync) if size == sizes[0] else (agentform,))
            ]
            for size in sizes
        }
        costs = _take_turns(tools, QUICK_RUNS if quick else RUNS)
    few, some, many = (costs["agentform", size] for size in sizes)
    rows = {f"{name}, {_label(size)}": [cost.cpu_seconds, cost.peak_megabytes] for (name, size), cost in costs.items()}
    print_table("With as many subagents, commands and rules", ["CPU, s", "Peak, MB"], {**rows})

    def growth(first: float, second: float, third: float) -> float:
        return ((third - second) / 5) / max((second - first) / 4, 1e-9)

    return {
        "whole setup: plan's CPU, as a share of rulesync's": (
            few.cpu_seconds / costs["rulesync", sizes[0]].cpu_seconds,
            SHARE_OF_RULESYNC,
        ),
        "whole setup: growth of CPU time (1 is linear)": (
            growth(few.cpu_seconds, some.cpu_seconds, many.cpu_seconds),
            NOISE,
        ),
        "whole setup: growth of memory (1 is linear)": (
            growth(few.peak_megabytes, some.peak_megabytes, many.peak_megabytes),
            NOISE,
        ),
    }


def _take_turns(tools: dict[Size, list[Tool]], runs: int) -> dict[tuple[str, Size], Cost]:
    """So that a spell of load falls on all. The first round does the peers' writing, and warms caches."""
    everyone = [(tool, size) for size, each in tools.items() for tool in each]
    for tool, _ in everyone:
        tool.run()
    before = [tool.written(*size) for tool, size in everyone]
    rounds = [[tool.run() for tool, _ in everyone] for _ in range(runs)]
    for (tool, size), texts in zip(everyone, before, strict=True):
        if tool.written(*size) != texts:
            sys.exit(f"{tool.name} changed a config when it had nothing to do.")
    return {(tool.name, size): typical(costs) for (tool, size), *costs in zip(everyone, *rounds, strict=True)}


def _sees_hidden_edit(ours: Tool) -> bool:
    """The times count only if the same command, with the same caches, finds drift that `stat` does not show."""
    config = ours.home.path / ".claude.json"
    status = config.stat()
    config.write_bytes(config.read_bytes().replace(b"/srv/data/1", b"/srv/DATA/1", 1))
    os.utime(config, ns=(status.st_atime_ns, status.st_mtime_ns))
    done = subprocess.run(ours.commands[0], cwd=ours.home.path, env=ours.home.environment(), capture_output=True)
    return done.returncode == 2


def _report(tools: list[Tool], costs: dict[tuple[str, Size], Cost]) -> None:
    names = [tool.name for tool in tools]
    found = {_label(size): [costs.get((name, size)) for name in names] for size in COMPARED + ALONE}
    print_table("CPU, s", names, {size: [each and each.cpu_seconds for each in row] for size, row in found.items()})
    peaks = {size: [each and each.peak_megabytes for each in row] for size, row in found.items()}
    print_table("Peak memory, MB", names, peaks)
    print("The work differs. Every server and every skill was found in each of these places:")
    for tool in tools:
        print(f"  {tool.name}, {len(tool.configs)} configs and {len(tool.skill_folders)} skill folders: {tool.work}")
    print()


def _ratios(costs: dict[tuple[str, Size], Cost]) -> Budgets:
    return {
        f"plan's CPU at {_label(size)}, as a share of {peer}'s": (
            costs["agentform", size].cpu_seconds / costs[peer, size].cpu_seconds,
            limit,
        )
        for peer, limit in (("rulesync", SHARE_OF_RULESYNC), ("rulesync/4", SHARE_OF_RULESYNC), ("mcptoon", Aim(1)))
        for size in COMPARED
    }


def _own_budgets(costs: dict[tuple[str, Size], Cost]) -> Budgets:
    seconds = {size[0]: costs["agentform", size].cpu_seconds for size in ALONE}
    peaks = {size[0]: costs["agentform", size].peak_megabytes for size in ALONE}
    with_skills = costs["agentform", COMPARED[-1]].cpu_seconds
    return {
        f"plan's CPU seconds at {FEW} servers": (seconds[FEW], CPU_SECONDS),
        f"plan's peak MB at {FEW} servers": (peaks[FEW], PEAK_MEGABYTES),
        f"plan's CPU seconds at {_label(COMPARED[-1])}": (with_skills, CPU_SECONDS_WITH_SKILLS),
        "growth of plan's CPU time (1 is linear)": (_steepening(seconds), NOISE),
        "growth of plan's memory (1 is linear)": (_steepening(peaks), NOISE),
    }


def _steepening(figures: dict[int, float]) -> float:
    """A further server's cost above MANY, over its cost below. Start-up would hide a curve in a plain ratio."""
    below = (figures[MANY] - figures[FEW]) / (MANY - FEW)
    above = (figures[MOST] - figures[MANY]) / (MOST - MANY)
    return above / below if below > 0 else float("inf")


def _label(size: Size) -> str:
    servers, skills = size
    return f"{servers} servers" + (f" and {skills} skills" if skills else "")
