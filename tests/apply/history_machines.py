"""A history of two machines that share one manifest, and some of the agents' files, through git."""

import json
import random
import shutil
import subprocess

from apply.history_files import CONTESTED
from apply.history_user import User
from apply.scenes import state

from support.machines import Machine, publish

LINKED = (".codex", ".claude/skills", ".claude/settings.json", ".config/zed", ".config/goose", ".agents")


class Owner(User):
    """Writes nothing that a manifest contests, so no apply has a reason to refuse."""

    def _furnish(self):
        self.manifest = self.manifests[0]
        self.manifests = [self.manifest] * 2

    def _mark(self, kind=None):
        return f"u{self.rng.randrange(10**9)}x"

    def foreign_marks(self):
        places = ((config, *each) for config in self.configs for each in config.places().items())
        return {mark for config, mark, keys in places if not (len(keys) > 1 and keys[1] in CONTESTED)}


class SharedHistory:
    def __init__(self, box, seed):
        rng = self.rng = random.Random(seed)
        self.scope = rng.choice(["user", "user", "project"])
        self.linked = rng.sample(LINKED, rng.randint(2, len(LINKED))) if self.scope == "user" else []
        print(f"seed {seed}, {self.scope} scope, linked: {self.linked}")
        owner = Owner(box, self.scope, rng)
        owner.write_sources()
        for path in self.linked:
            is_file = path.endswith(".json")
            box.write(box.folder / "home" / path / ("" if is_file else ".keep"), "{}\n")
        for what in ("servers", "servers", "skills"):
            owner.manifest.edit(what)
        owner.manifest.save()
        self.name, origin, root = owner.manifest.path.name, publish(box.folder), box.home.parent
        self.machines = [
            Machine.cloning(origin, root / "ann", root / "ann/dotfiles"),
            Machine.cloning(origin, root / "Users/bo", root / "Users/bo/src/dots"),
        ]
        self.started_with = self.machines[0].git("ls-files").splitlines()
        for machine in self.machines:
            for path in self.linked:
                (machine.home / path).parent.mkdir(parents=True, exist_ok=True)
                (machine.home / path).symlink_to(machine.folder / "home" / path)
        self.machines[0].apply("-f", self.name)
        self.machines[0].commit("Apply")
        self.sync(self.machines[0])
        self.sync(self.machines[1])

    def play(self, count):
        steps = [self.change_manifest] * 4 + [self.sync] * 3 + [self.edit] * 2
        steps += [self.try_and_discard, self.roll_back, self.lose_the_state]
        for step in self.rng.choices(steps, k=count):
            machine = self.rng.choice(self.machines)
            print(f"{machine.home.name}: {step.__name__}")
            step(machine)
        first, second = self.machines
        for machine in (first, second, first):
            self.sync(machine)
        assert first.git("rev-parse", "HEAD") == second.git("rev-parse", "HEAD")
        first.require_portable_history()
        assert not set(self.started_with) - set(first.git("ls-files").splitlines())
        first.in_ci().run("check", "--repo", "-f", self.name)

    def owner(self, machine):
        owner = Owner(machine, self.scope, self.rng)
        owner.manifest.value = json.loads(owner.manifest.path.read_text())
        return owner

    def command(self, machine, *args):
        owner = self.owner(machine)
        before = owner.foreign_marks()
        report = machine.run(*args, "--yes", "--json", "-f", self.name).json
        assert before <= owner.foreign_marks()
        return report

    def apply(self, machine, *args):
        report = self.command(machine, "apply", *args)
        machine.run("check", "-f", self.name)
        return report

    def edit(self, machine):
        owner = self.owner(machine)
        print(self.rng.choice([owner.write_own_value, owner.edit_skill_source])())
        self.apply(machine)
        machine.commit("Edit")

    def change_manifest(self, machine):
        print(self.owner(machine).edit_manifest())
        self.apply(machine)
        machine.commit("Change the manifest")

    def try_and_discard(self, machine):
        """git takes back the tracked half of an apply, and the next apply must take back the rest."""
        print(self.owner(machine).edit_manifest())
        self.apply(machine)
        machine.git("add", "-A")  # `git stash` fails where a folder has become a link.
        machine.git("reset", "-q", "--hard")
        self.require_nothing_to_commit(machine)

    def roll_back(self, machine):
        print(self.owner(machine).edit_manifest())
        if self.apply(machine).get("generation"):
            self.command(machine, "rollback")
        machine.git("checkout", "--", self.name)
        self.require_nothing_to_commit(machine)

    def lose_the_state(self, machine):
        shutil.rmtree(state(machine), ignore_errors=True)
        self.require_nothing_to_commit(machine)

    def sync(self, machine):
        """Where git cannot merge, a person takes the other side's file; the lock is left to `apply`."""
        unmerged = machine.merge()
        if machine.git("rev-parse", "HEAD") == machine.git("rev-parse", "@{upstream}"):
            self.require_nothing_to_commit(machine)
            return
        print(f"unmerged: {unmerged}")
        for name in (name for name in unmerged if not name.endswith(".lock")):
            try:
                machine.git("checkout", "--theirs", "--", name)
            except subprocess.CalledProcessError:
                machine.git("rm", "-q", "--", name)
        self.apply(machine, *["--force"] * any(not name.endswith(".lock") for name in unmerged))
        machine.commit("Merge")
        machine.git("push", "-q")

    def require_nothing_to_commit(self, machine):
        self.apply(machine)
        assert machine.uncommitted() == [], machine.git("diff")
