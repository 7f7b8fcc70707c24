"""Coverage-guided fuzzing with atheris: `python3 dev.py fuzz TARGET --seconds 60`.

A run goes on past a finding, and keeps the shortest input for each kind. It exits with 2 if there was any.
"""

import argparse
import importlib
import os
import random
import sys
import time
import traceback
from pathlib import Path

import atheris

TESTS = Path(__file__).resolve().parents[1]
TARGETS = {
    "jsonc": ("splicers", "Jsonc"),
    "toml": ("splicers", "Toml"),
    "yaml": ("splicers", "Yaml"),
    "jsonc-lists": ("lists", "JsoncLists"),
    "toml-lists": ("lists", "TomlLists"),
    "yaml-lists": ("lists", "YamlLists"),
    "frames": ("frames", "Frames"),
    "hook": ("hook_payloads", "HookPayloads"),
    "quick-yaml": ("quick_yaml", "QuickYaml"),
}
MAX_INPUT_BYTES = 400
SEEDS = 300


def load(name):
    """A target has `tokens` to mutate with, `seed(rng)` to start from, and `check(data)`, which raises a finding."""
    module, target = TARGETS[name]
    return getattr(importlib.import_module(f"fuzz.{module}"), target)()


def kind_of(problem):
    frames = traceback.extract_tb(problem.__traceback__)
    checks = [frame.name for frame in frames if Path(frame.filename).is_relative_to(TESTS)]
    return f"{type(problem).__name__} in {'/'.join(checks[2:])}: {str(problem).partition(chr(10))[0][:70]}"


class Campaign:
    def __init__(self, target, seconds, folder):
        self.target, self.folder = target, folder
        self.deadline = time.process_time() + seconds
        self.executions = self.valid = 0
        self.findings = {}

    def execute(self, data):
        self.executions += 1
        try:
            self.valid += bool(self.target.check(data))
        except Exception as problem:
            kind = kind_of(problem)
            self.findings[kind] = min(self.findings.get(kind, data), data, key=len)
        if time.process_time() > self.deadline:
            self.finish()

    def mutate(self, data, max_size, seed):
        """Whole tokens keep more inputs valid than libFuzzer's changes of single bytes do."""
        rng = random.Random(seed)
        if rng.random() < 0.3:
            return atheris.Mutate(data, max_size)
        at = rng.randint(0, len(data))
        token = rng.choice(["", *self.target.tokens]).encode()
        return (data[:at] + token + data[at + rng.choice([0, 0, 0, 1, 2, 5]) :])[:max_size]

    def finish(self):
        for number, (kind, data) in enumerate(sorted(self.findings.items())):
            path = self.folder / f"finding-{number}"
            path.write_bytes(data)
            print(f"{kind}\n  {path}")
        print(f"{self.executions} executions, {self.valid} on valid input, {len(self.findings)} kinds of finding")
        sys.stdout.flush()
        os._exit(2 if self.findings else 0)  # libFuzzer never returns.


def main():
    parser = argparse.ArgumentParser(prog="dev.py fuzz", description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--seconds", type=float, default=60, help="CPU time to spend (default: 60)")
    parser.add_argument("--replay", type=Path, metavar="FILE", help="run one saved input, and show its traceback")
    options = parser.parse_args()
    sys.path[0] = str(TESTS)
    if options.replay:
        load(options.target).check(options.replay.read_bytes())
        return
    with atheris.instrument_imports(include=["agentform"]):
        target = load(options.target)
    folder = TESTS.parent / ".cache" / "fuzz" / options.target
    (corpus := folder / "corpus").mkdir(parents=True, exist_ok=True)
    for old in folder.glob("finding-*"):
        old.unlink()
    for number in range(SEEDS):
        if len(seed := target.seed(random.Random(number))) <= MAX_INPUT_BYTES:
            (corpus / f"seed-{number}").write_bytes(seed)
    campaign = Campaign(target, options.seconds, folder)
    flags = [f"-max_len={MAX_INPUT_BYTES}", "-timeout=60", "-verbosity=0", f"-artifact_prefix={folder}{os.sep}"]
    atheris.Setup([sys.argv[0], str(corpus), *flags], campaign.execute, custom_mutator=campaign.mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
