"""How many plugins of a marketplace install into Claude Code, Codex, Gemini and OpenCode.

    python3 dev.py bench plugins MARKETPLACE...

Each plugin that the checkout holds is added to a manifest of its own and applied to a scratch home. Nothing of it is
run. It counts if `apply` and `check` pass and none of its servers, skills, subagents or commands is skipped.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

AGENTFORM = Path(sys.executable).with_name("agentform")
AGENTS = ["claude-code", "codex", "gemini", "opencode"]
PARTS = ("servers", "skills", "subagents", "commands")


def run(home: Path, *arguments: str) -> tuple[int, Any]:
    env = {"HOME": str(home), "PATH": os.defpath, "LANG": "C.UTF-8"}
    done = subprocess.run([AGENTFORM, *arguments, "--json"], cwd=home, env=env, capture_output=True, check=False)
    return done.returncode, json.loads(done.stdout)


def install(marketplace: Path, name: str) -> tuple[str, str]:
    """The outcome, and its reasons."""
    with tempfile.TemporaryDirectory() as scratch:
        (home := Path(scratch)).joinpath("agentform.yaml").write_text(f"version: 1\nagents: {AGENTS}\n")
        skipped: set[str] = set()
        for command in (
            ["plugin", "add", str(marketplace), "--plugin", name, "--hooks"],
            ["apply", "--yes"],
            ["check"],
        ):
            code, report = run(home, *command)
            said = report["diagnostics"]
            if code:
                outcome = "nothing to give" if any(each["code"] == "empty-plugin" for each in said) else "refused"
                return outcome, "; ".join(each["message"] for each in said if each["severity"] == "error" or code == 1)
            skipped |= {each["message"] for each in said if each["code"].endswith(("-skipped", "-disabled"))}
        return "in part" if skipped else "whole", "; ".join(sorted(skipped))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("marketplaces", nargs="+", type=Path)
    for marketplace in (each.resolve() for each in parser.parse_args().marketplaces):
        with tempfile.TemporaryDirectory() as scratch:
            found = run(Path(scratch), "plugin", "scan", str(marketplace))[1]["plugins"]
        entries = json.loads((marketplace / ".claude-plugin/marketplace.json").read_text())["plugins"]
        names = [each["name"] for each in entries if isinstance(each["source"], str)]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            outcomes = list(pool.map(partial(install, marketplace), names))
        parts = ", ".join(f"{sum(len(each[part]) for each in found)} {part}" for part in PARTS)
        print(f"{marketplace.name}: {len(names)} plugins here ({parts}), {len(entries) - len(names)} kept elsewhere")
        print(f"  {dict(Counter(outcome for outcome, _ in outcomes))}")
        for name, (outcome, reasons) in zip(names, outcomes, strict=True):
            if outcome != "whole":
                print(f"  {name}: {outcome}: {reasons}")


if __name__ == "__main__":
    main()
