"""From the dotfiles that someone has, to two machines that share them and a CI check that tells the truth."""

import os

import pytest
from journeys.dotfiles import CONFIGS, FILES, Chezmoi, ChezmoiNames, Mirror, Packages, SingleLinks, Stow

from support import AGENTFORM, posix_only
from support.loopback import Loopback
from support.machines import Machine, publish
from support.real_agents import REAL_AGENTS

pytestmark = posix_only

ON_PATH = {"PATH": f"{AGENTFORM.parent}{os.pathsep}{os.defpath}"}
LAYOUTS = [
    pytest.param(Mirror(), id="mirror"),
    pytest.param(Packages(), id="packages"),
    pytest.param(SingleLinks(), id="single links"),
    pytest.param(ChezmoiNames(), id="chezmoi names"),
    pytest.param(Stow(), id="stow", marks=pytest.mark.agents),
    pytest.param(Stow("--no-folding"), id="stow without folding", marks=pytest.mark.agents),
    pytest.param(Chezmoi(), id="chezmoi", marks=pytest.mark.agents),
]


class Journey:
    """Starts with an import on the first machine, which the second has followed."""

    def __init__(self, box, layout):
        self.layout, root = layout, box.home.parent
        for path, text in FILES.items():
            box.write(box.folder / layout.name_of(path), text)
        for name, text in layout.own_files:
            box.write(box.folder / name, text)
        origin = publish(box.folder)
        self.first = Machine.cloning(origin, root / "ann", root / "ann/dotfiles")
        self.second = Machine.cloning(origin, root / "Users/bo b", root / "Users/bo b/src/mine/dots")
        layout.install(self.first)
        self.first.run("import", "--all", "--prefer", "codex", "--write")
        self.share(self.first)
        self.follow(self.second)

    def commit(self, machine):
        machine.apply()
        self.layout.capture(machine)
        machine.commit("Apply")

    def share(self, machine):
        self.commit(machine)
        machine.git("push", "-q")
        machine.require_portable_history()
        assert machine.git("log", "--no-renames", "--diff-filter=DT", "--name-only", "--format=") == ""
        for path in FILES.keys() - CONFIGS.keys():
            assert machine.read(machine.folder / self.layout.name_of(path)) == FILES[path]

    def follow(self, machine):
        machine.git("pull", "-q", "--ff-only")
        self.layout.install(machine)
        machine.apply()
        self.layout.capture(machine)
        assert machine.uncommitted() == []
        machine.run("check")

    def turn_the_gateway_on(self):
        manifest = self.first.folder / "agentform.yaml"
        manifest.write_text(manifest.read_text() + "gateway: {}\n")
        self.share(self.first)
        self.follow(self.second)
        self.follow(self.first)

    def require_an_honest_check(self, old, new):
        ci = self.second.in_ci()
        ci.run("check", "--repo")
        for name in map(self.layout.name_of, CONFIGS):
            text = ci.read(ci.folder / name)
            assert old in text
            ci.write(ci.folder / name, text.replace(old, new))
            assert name in ci.run("check", "--repo", code=2).out
            ci.git("checkout", "--", name)


@pytest.fixture(params=LAYOUTS)
def journey(request, box):
    return Journey(box, request.param)


def test_an_import_reaches_the_second_machine_and_ci(journey):
    second = journey.second
    assert names(second, "server") == {"notes", "clock"}
    assert names(second, "skill") == {"review", "tides"}
    assert "--old" not in second.read(".gemini/settings.json")
    assert second.read(".codex/config.toml") == FILES[".codex/config.toml"]
    journey.require_an_honest_check("demo-server", "planted")


def test_the_gateway_is_the_same_on_both_machines(journey):
    journey.turn_the_gateway_on()
    for machine in (journey.first, journey.second):
        assert "demo-server" not in machine.read(".codex/config.toml")
        assert "42" in machine.run("tool", "call", "clock/add", '{"a": 19, "b": 23}', env=ON_PATH).out
    journey.require_an_honest_check("--agent", "--planted")


def test_changes_on_both_sides_merge(journey):
    journey.turn_the_gateway_on()
    first, second = journey.first, journey.second
    for machine, server, skill in ((first, "maps", "sailing"), (second, "almanac", "salting")):
        machine.run("server", "add", server, "--", f"{server}-mcp")
        machine.run("skill", "add", skill)
    journey.share(first)
    journey.commit(second)

    assert set(second.merge()) <= {"agentform.lock"}
    journey.layout.install(second)
    journey.share(second)
    journey.follow(first)
    for machine in (first, second):
        assert names(machine, "server") == {"almanac", "clock", "maps", "notes"}
        assert all((machine.home / ".claude/skills" / name / "SKILL.md").is_file() for name in ("sailing", "salting"))
    second.in_ci().run("check", "--repo")


@pytest.mark.agents
def test_the_real_agents_of_the_second_machine_get_it_all(box):
    journey = Journey(box, Stow())
    journey.turn_the_gateway_on()
    second = journey.second
    with Loopback() as network:
        for name, skill in (("codex", "tides"), ("opencode", "review")):
            agent = REAL_AGENTS[name](second, network)
            assert agent.connected(cwd=box.home) == {"agentform"}
            assert skill in agent.skills()


def names(machine, kind):
    return {each["name"] for each in machine.run(kind, "list", "--json").json[f"{kind}s"]}
