"""What one hook call costs, beside starting Python and importing json. Exits with 1 if a target is missed.

The line in Claude Code's settings is run as the agent would run it, under 300 policies.
"""

import json
import shlex
import sys

from measure import AGENTFORM, Budgets, Cost, machine, print_table, scratch_home, typical, verdict

RUNS, POLICIES = 41, 300
TIMES_PYTHON, PEAK_MEGABYTES = 2, 25
CALLS = {
    "shell": {"tool_name": "Bash", "tool_input": {"command": "cd src && cat notes.txt | grep -c x > count.txt"}},
    "read": {"tool_name": "Read", "tool_input": {"file_path": "src/main.py"}},
}
SETUPS: dict[str, dict[str, object]] = {
    "user": {},
    "project": {"scope": "project"},
    "user, with a script": {"hooks": {"log": {"event": "before_tool", "run": "true"}}},
    "user, with breakers": {"breakers": {"builtin_tools": True}},
}


def policies() -> list[dict[str, object]]:
    forms = [("shell", "tool{} run*")] * 4 + [("read", "**/secret{}"), ("edit", "area{}/**")]
    return [{key: form.format(n), "access": "deny"} for n in range(POLICIES) for key, form in [forms[n % len(forms)]]]


def main() -> int:
    print(machine(), end="\n\n")
    rows: dict[str, list[float | None]] = {}
    budgets: Budgets = {}
    for name, sections in SETUPS.items():
        with scratch_home() as home:
            home.write(
                "agentform.yaml",
                json.dumps({"version": 1, "agents": ["claude-code"], "policies": policies(), **sections}),
            )
            home.run("apply", "--yes")
            settings = json.loads((home.path / ".claude/settings.json").read_text())
            line = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
            lines = {"python": f"{shlex.quote(sys.executable)} -c 'import json'"}
            for label, call in CALLS.items():
                home.write(f"{label}.json", json.dumps(call))
                lines[label] = f"exec < {label}.json; {line}"
            costs: dict[str, list[Cost]] = {label: [] for label in lines}
            for _ in range(RUNS):
                for label, each in lines.items():
                    costs[label].append(
                        home.cost(["/bin/sh", "-c", each], {"PATH": f"{AGENTFORM.rpartition('/')[0]}:/usr/bin:/bin"})
                    )
        python = typical(costs.pop("python")).cpu_seconds
        for label, cost in ((label, typical(some)) for label, some in costs.items()):
            rows[f"{name}: {label}"] = [1000 * cost.cpu_seconds, cost.cpu_seconds / python, cost.peak_megabytes]
            if "," not in name:
                budgets[f"{name}, {label}: times Python's CPU"] = (cost.cpu_seconds / python, TIMES_PYTHON)
                budgets[f"{name}, {label}: peak MB"] = (cost.peak_megabytes, PEAK_MEGABYTES)
    print_table("A call", ["CPU, ms", "x Python", "Peak, MB"], rows)
    return verdict(budgets)


if __name__ == "__main__":
    sys.exit(main())
