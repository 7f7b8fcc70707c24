"""The choice of the folders that give a skill to its agents."""

import itertools
import random
from pathlib import Path

import pytest

from agentform.targets.agents import AGENTS
from agentform.targets.skill_views import choose_folders, derived_files, derived_folder, read_folders
from agentform.targets.spec.machine import Machine

HOME = Path.cwd() / "home"
MACHINE = Machine("linux", HOME, {})
FOUR = "claude-code codex gemini opencode"


@pytest.mark.parametrize(
    ("listed", "wanted", "present", "expected"),
    [
        (FOUR, FOUR, "", ".agents .claude"),
        (FOUR, FOUR, ".agents", ".claude"),
        (FOUR, "codex", "", ".codex"),
        (FOUR, "claude-code opencode", "", ".claude"),
        (FOUR, "codex gemini", "", ".codex .gemini"),
        (FOUR, "", "", ""),
        ("codex", "codex", "", ".agents"),
        ("codex gemini", "codex gemini", ".codex", ".gemini"),
        ("claude-desktop", "claude-desktop", "", ""),
    ],
)
def test_choice(listed, wanted, present, expected):
    chosen = choose_folders(
        {name: read_folders(AGENTS[name], MACHINE, None) for name in listed.split()},
        frozenset(wanted.split()),
        present=frozenset(HOME / name / "skills" for name in present.split()),
        lists_twice=frozenset({"codex"}),
    )
    assert sorted(folder.parent.name for folder in chosen) == expected.split()


@pytest.mark.parametrize("seed", range(40))
def test_the_choice_is_the_cheapest_whatever_the_order_and_names(seed):
    rng = random.Random(seed)
    folders = [Path(str(number)) for number in range(7)]
    readers = {name: rng.sample(folders, rng.randint(1, 3)) for name in "abcdef"}
    wanted, twice = frozenset(rng.sample("abcdef", 4)), frozenset("ab")

    def cost(chosen):
        seen = {name: len(set(own) & set(chosen)) for name, own in readers.items()}
        doubled = {name for name in seen if seen[name] > 1}
        missed, strays = sum(not seen[n] for n in wanted), sum(seen[n] > 0 for n in seen.keys() - wanted)
        return missed, len(doubled & twice), strays, len(chosen), len(doubled)

    chosen = choose_folders(readers, wanted, lists_twice=twice)
    assert cost(chosen) == min(cost(each) for size in range(5) for each in itertools.combinations(folders, size))
    renamed = dict(zip(folders, rng.sample(folders, 7), strict=True))
    other = {name: [renamed[folder] for folder in readers[name]] for name in reversed(readers)}
    assert choose_folders(other, wanted, lists_twice=twice) == tuple(renamed[folder] for folder in chosen)


def test_many_agents_that_must_avoid_their_shared_folders():
    shared = [Path("agents"), Path("claude")]
    readers = {f"a{n}": [Path(f"own{n}"), Path(f"old{n}"), *shared] for n in range(19)}
    chosen = choose_folders(readers, frozenset(readers) - {"a0"})
    assert set(chosen) == {Path(f"own{n}") for n in range(1, 19)}


@pytest.mark.parametrize(
    ("agent", "variable", "folder"),
    [
        ("claude-code", "CLAUDE_CONFIG_DIR", "skills"),
        ("codex", "CODEX_HOME", "skills"),
        ("gemini", "GEMINI_CLI_HOME", ".agents/skills"),
        ("opencode", "XDG_CONFIG_HOME", "opencode/skills"),
    ],
)
def test_variables_move_folders(agent, variable, folder):
    assert HOME / "moved" / folder in read_folders(AGENTS[agent], Machine("linux", HOME, {variable: "~/moved"}), None)


def test_derived_views_are_flat():
    assert derived_files("pdf", ["SKILL.md", "run.py", "lib/x.py", "a.md"]) == {
        "pdf.md": "SKILL.md",
        "pdf_run.py": "run.py",
    }
    assert derived_folder("opencode", MACHINE, None) == HOME / ".config/opencode/commands"
    assert derived_folder("roo", MACHINE, HOME / "p") == HOME / "p/.roo/commands"
