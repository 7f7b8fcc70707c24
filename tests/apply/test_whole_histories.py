"""Seeded histories of edits, rewrites, applies, kills, rollbacks and destroys, by two manifests on shared files;
and of commits, stashes and merges, by two machines on one repository.

All that the user writes carries a mark of its own, so a loss is a mark that is gone. For more histories:
AGENTFORM_HISTORIES=500, or a range such as 100-200. A failure shows its seed and steps.
"""

import json
import os
import random
import re
import signal
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pytest
from apply.history_files import COMMENT, CONTESTED, MARK
from apply.history_kinds import CONTESTED_SETTING, WholeUser
from apply.history_machines import SharedHistory
from apply.history_user import User
from apply.scenes import state, tree

from support.faults import KILL

STEPS = 30
_FIRST, _, _END = os.environ.get("AGENTFORM_HISTORIES", "6").rpartition("-")
FOUND_A_FAULT = (13, 40, 155, 304)
FOUND_A_FAULT_IN_GIT = (11, 14)
FOUND_A_FAULT_WITH_EVERY_KIND = (91, 462)
_CHOSEN = range(int(_FIRST or 0), int(_END))
SEEDS = sorted({*_CHOSEN, *(() if _FIRST else FOUND_A_FAULT)})
SHARED_SEEDS = sorted({*_CHOSEN, *(() if _FIRST else FOUND_A_FAULT_IN_GIT)})
WHOLE_SEEDS = sorted({*_CHOSEN, *(() if _FIRST else FOUND_A_FAULT_WITH_EVERY_KIND)})
REFUSALS = {
    "apply": {"conflict", "unequal-claims", "stranded-rules"},
    "rollback": {"conflict", "unequal-claims", "no-history"},
    "destroy": set(),
}


@dataclass
class View:
    """The user's files at one moment."""

    values: dict
    places: dict
    """By mark: its config and the keys that lead to it, or an instruction file and no keys."""
    skills: dict


def marks_under(*folders):
    files = (found[1] for folder in folders if folder.is_dir() for found in tree(folder).values())
    return {mark for data in files if isinstance(data, bytes) for mark in MARK.findall(data.decode())}


def is_commit(step):
    return step.call == "rename" and step.path.parent.name == "generations"


def changes_in(report):
    return [change for part in (*report["files"], *report["folders"]) for change in part["changes"]]


def in_order(value):
    """A rule that comes back may take another place in its list, where order means nothing."""
    as_text = partial(json.dumps, sort_keys=True)
    lists = (key for key in ("permissions", "hooks") if value.get(key))
    return value | {key: {kind: sorted(each, key=as_text) for kind, each in value[key].items()} for key in lists}


def is_contested(config, keys):
    return len(keys) > 1 and keys[0] == config.key and keys[1] in CONTESTED


class History:
    new_user = User

    def __init__(self, box, launcher, seed):
        self.box, self.launcher, self.rng = box, launcher, random.Random(seed)
        scope = self.rng.choice(["user", "user", "project"])
        self.user = self.new_user(box, scope, self.rng)
        print(f"seed {seed}, {scope} scope; again: AGENTFORM_HISTORIES={seed}-{seed + 1}")
        print(*(manifest.value for manifest in self.user.manifests), sep="\n")
        print({(config.path.name, name): entry for (config, name), entry in self.user.originals.items()})
        self.claimed = set()
        self.left_shared_view = False
        """By a rollback. What the view displaced may then stay in the archive."""
        self.occupied = set()
        """Skills' places that the user wrote into between a kill and its recovery."""
        user = self.user
        self.edits = [user.write_own_value, user.write_instructions, user.edit_skill_source, user.delete_view]
        self.edits += [user.edit_contested_entry, user.write_comment, user.write_in_skill, user.agent_rewrites] * 2

    def play(self):
        steps = [self.edit] * 9 + [self.edit_manifest] * 6 + [self.apply] * 6 + [self.kill] * 3
        for step in self.rng.choices([*steps, self.rollback, self.rollback, self.destroy], k=STEPS):
            step()
        first, second = self.user.manifests
        self.command(second, "destroy")
        if not self.apply(first, force=True):
            assert self.errors == {"stranded-rules"}, "one manifest alone, with --force, must get its way"
            del first.value["gateway"]
            first.save()
            assert self.apply(first, force=True)
        self.command(first, "destroy")
        self.require_only_the_users_things()

    def edit(self):
        step = self.rng.choice(self.edits)
        print(f"{step.__name__}: {step()}")

    def edit_manifest(self):
        print(f"edit_manifest: {self.user.edit_manifest()}")

    def apply(self, manifest=None, *, force=False):
        manifest, before = manifest or self.user.pick_manifest(), self.look()
        may_take_back = not force
        if not (report := self.command(manifest, "apply", *["--force"] * (force or self.rng.random() < 0.6))):
            return False
        self.require_converged(manifest)
        if may_take_back:
            self.perhaps_take_back(manifest, report, before)
        return True

    def rollback(self):
        self.command(self.user.pick_manifest(), "rollback", *["--force"] * (self.rng.random() < 0.3))

    def destroy(self):
        manifest, before = self.user.pick_manifest(), self.look()
        self.perhaps_take_back(manifest, self.command(manifest, "destroy"), before)

    def perhaps_take_back(self, manifest, report, before):
        if report.get("generation") and self.rng.random() < 0.25:
            undone = self.command(manifest, "rollback")
            assert undone, "what was just done must be possible to undo"
            if not any(each["action"] == "release" for each in changes_in(undone)):  # The other manifest's stays.
                assert self.look() == before

    def kill(self):
        """Life goes on in the wreck, and then the recovery may be killed too."""
        rng, manifest, before = self.rng, self.user.pick_manifest(), self.look()
        args = rng.choice([("apply", "--force")] * 4 + [("rollback",), ("destroy",)])
        renames = rng.randrange(7)

        def at_a_rename_or_the_commit(step):
            nonlocal renames
            renames -= step.call == "rename"
            return KILL if is_commit(step) or (renames < 0 and rng.random() < 0.3) else None

        run = self.launcher.run(*args, "--yes", "-f", manifest.path, before_step=at_a_rename_or_the_commit)
        print(f"kill: {manifest.name} {args} exit {run.code}, at", *[(s.call, s.path.name) for s in run.steps[-1:]])
        wreck = self.look()
        self.require_nothing_foreign_lost(before, wreck)
        if run.code != -signal.SIGKILL:
            assert wreck == before
            return
        for _ in range(edits := rng.choice([0, 1, 2, 4])):
            self.edit()
        edited, last = self.look(), rng.randrange(40)
        recover = ("destroy", "-f", manifest.path)  # Without --yes, it only recovers.
        self.launcher.run(*recover, before_step=lambda s: KILL if s.number == last else None)
        self.launcher.run(*recover)
        print(f"recovered, after a kill at step {last}")
        after = self.look()
        assert not (state(self.box) / "journal").exists()
        assert edits or after == before
        deleted_by_hand = wreck.places.keys() - edited.places.keys()
        written = edited.places.keys() - wreck.places.keys()
        owed = (before.places.keys() | written) - deleted_by_hand
        comments = {mark for mark in owed - edited.places.keys() if before.places[mark][1][-1:] == ("#",)}
        gone = owed - after.places.keys() - comments
        dropped = {mark for mark in gone & edited.places.keys() if edited.places[mark][1][2:] != ("#",)}
        assert not dropped, "only a comment inside a half-made entry may leave the file"
        assert not gone - marks_under(state(self.box) / "archive"), "the recovery could not put this back"
        self.occupied |= {path for path in edited.skills if edited.skills[path] != wreck.skills.get(path)}
        self.require_skill_files()

    def command(self, manifest, *args):
        """The report, or None for a refusal."""
        before = self.look()
        run = self.launcher.run(*args, "--yes", "--json", "-f", manifest.path)
        report, after = json.loads(run.out), self.look()
        errors = self.errors = {each["code"] for each in report["diagnostics"] if each["severity"] == "error"}
        print(f"{' '.join(args)}: {manifest.name} exit {run.code}", errors or f"generation {report.get('generation')}")
        if run.code:
            assert errors, run.out
            assert errors <= REFUSALS[args[0]], run.err
            assert after == before
            return None
        self.require_nothing_foreign_lost(before, after)
        lost = before.places.keys() - after.places.keys()
        may_change = self.claimed | manifest.claims() if "--force" in args else self.claimed
        for mark in sorted(lost):
            config, keys = before.places[mark]
            assert (config.agent, keys[1]) in may_change, f"{mark} was in an entry that no manifest had taken over"
            self.require_announced(mark, config, keys, report, after)
        released = any(each["action"] == "release" for folder in report["folders"] for each in folder["changes"])
        self.left_shared_view |= released and args[0] == "rollback"
        self.claimed |= manifest.claims() if args[0] == "apply" else set()
        assert not lost or not lost - marks_under(state(self.box)), "what is overwritten must be in a backup"
        return report

    def look(self):
        user = self.user
        places = {mark: (config, keys) for config in user.configs for mark, keys in config.places().items()}
        places |= {mark: (path, ()) for path in user.notes if path.exists() for mark in MARK.findall(path.read_text())}
        skills = {
            path: found for folder in user.skill_folders if folder.exists() for path, found in tree(folder).items()
        }
        return View({config: in_order(config.load()) for config in user.configs}, places, skills)

    def require_nothing_foreign_lost(self, before, after):
        for mark, (config, keys) in before.places.items():
            if not is_contested(config, keys):
                now = after.places.get(mark)
                assert now is not None, f"{mark} is gone from {keys} in {config}"
                assert keys == ("#",) or now == (config, keys)
        self.require_skill_files()

    def require_announced(self, mark, config, keys, report, after):
        """A manifest may overwrite a field that it sets, or remove its whole entry, if the plan says so."""
        changes = [c for file in report["files"] if file["path"] == str(config.path) for c in file["changes"]]
        fields = [(*change["key"], *each["field"]) for change in changes for each in change["fields"]]
        shown = keys[:-1] if keys[-1] == "#" else keys
        assert any(field[: len(shown)] == shown[: len(field)] for field in fields), f"{mark} went unannounced: {keys}"
        if mark in self.user.added_keys and report["command"] != "rollback":
            assert keys[1] not in after.values[config].get(config.key, {}), f"{mark} went, though its entry stays"

    def require_skill_files(self):
        user, archived = self.user, marks_under(state(self.box) / "archive")
        for mark, path in user.skill_files.items():
            if not (path.exists() and mark in path.read_text()):
                is_view = any(
                    path.is_relative_to(folder / name) for folder in user.skill_folders for name in ("one", "two")
                )
                assert is_view, f"{mark} is gone from {path}"
                assert mark in archived, f"{mark} is neither in {path} nor in the archive"

    def require_converged(self, manifest):
        files = tree(self.box.home.parent)
        self.launcher.run("apply", "--yes", "-f", manifest.path, code=0)
        assert tree(self.box.home.parent) == files, "a second apply wrote something"
        self.launcher.run("check", "-f", manifest.path, code=0)
        wanted = manifest.value
        for config in (config for config in self.user.configs if config.key and config.agent in wanted["agents"]):
            entries = config.entries()
            for name, server in wanted["servers"].items():
                entry = json.dumps(entries["agentform" if "gateway" in wanted else name])
                assert "--agent" in entry or json.dumps(server.get("command") or server["url"]) in entry
        if "claude-code" in wanted["agents"]:
            for source in wanted.get("skills", {}).get("sources", []):
                view = self.user.skill_folders[0] / os.path.basename(source)
                assert (view / "SKILL.md").read_bytes() == (self.box.folder / source / "SKILL.md").read_bytes()

    def require_only_the_users_things(self):
        user = self.user
        for config in user.configs:
            for name in (name for name in CONTESTED if (config, name) not in user.touched):
                entry = config.entries().get(name)
                if entry and COMMENT.search(config.text()):  # A map of ours stays while a comment stands in it.
                    entry = {key: value for key, value in entry.items() if value != {}}
                assert entry == user.originals.get((config, name)), f"{name} in {config.path}"
            assert "mcp__" not in config.text()
        assert not any("agentform" in path.read_text() for path in user.notes if path.exists())
        for mark, path in user.own_folders.items():
            if not (path.exists() and mark in path.read_text()):
                folder = next(each for each in path.parents if each.parent in user.skill_folders)
                is_occupied = any(Path(each).is_relative_to(folder) for each in self.occupied)
                assert is_occupied or self.left_shared_view, f"{path} has not come back"
        assert not [path for path in tree(self.box.home.parent) if path.endswith((".agentform-new", ".agentform-old"))]


class WholeHistory(History):
    """With subagents, commands, rules, settings, hooks and rules for the shell too."""

    new_user = WholeUser

    def __init__(self, box, launcher, seed):
        super().__init__(box, launcher, seed)
        user = self.user
        self.edits += [user.write_prompt, user.write_own_hook, user.write_setting, user.delete_prompt] * 2

    def command(self, manifest, *args):
        before = self.user.contested_marks()
        report = super().command(manifest, *args)
        lost = before - self.user.contested_marks()
        assert not lost or not lost - marks_under(state(self.box)), "what is overwritten must be in a backup"
        return report

    def look(self):
        view = super().look()
        view.places = {mark: place for mark, place in view.places.items() if place[1] != (CONTESTED_SETTING,)}
        view.skills |= {path: path.read_bytes() for path in self.user.prompt_files()}
        return view

    def require_skill_files(self):
        super().require_skill_files()
        archived = marks_under(state(self.box) / "archive")
        for mark, path in self.user.prompt_marks.items():
            if not (path.exists() and mark in path.read_text()):
                assert path.stem != "own", f"{mark} is gone from {path}"
                assert mark in archived, f"{mark} is neither in {path} nor in the archive"

    def require_converged(self, manifest):
        super().require_converged(manifest)
        if "claude-code" in (wanted := manifest.value)["agents"]:
            settings = self.user.settings.load()
            assert wanted.get("settings", {}).get("claude-code", {}).items() <= settings.items()
            for kind, folder in self.user.prompt_folders.items():
                for source in (self.box.folder / wanted[kind]).iterdir() if kind in wanted else ():
                    # A rule is a section of the instructions where it shares those with an agent that has no rules.
                    places = [folder / source.name, *self.user.notes * (kind == "rules")]
                    step = source.read_text().splitlines()[-1]
                    assert any(step in place.read_text() for place in places if place.exists())

    def require_only_the_users_things(self):
        super().require_only_the_users_things()
        settings = self.user.settings
        assert not re.search(r"\bm[12]\b|agentform", settings.text())
        if self.user.first_setting:
            assert settings.load().get(CONTESTED_SETTING) == self.user.first_setting


@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_of_the_users_is_lost_and_apply_converges(box, launcher, seed):
    History(box, launcher, seed).play()


@pytest.mark.parametrize("seed", WHOLE_SEEDS)
def test_the_same_holds_with_every_kind_of_resource(box, launcher, seed):
    WholeHistory(box, launcher, seed).play()


@pytest.mark.parametrize("seed", SHARED_SEEDS)
def test_two_machines_that_share_a_repository_agree_on_every_tracked_byte(box, seed):
    SharedHistory(box, seed).play(STEPS // 3)


def test_a_recovery_says_where_it_keeps_what_cannot_stay(box, launcher):
    box.write(".codex/config.toml", "# Mine\n")
    box.write(".claude/skills/one/SKILL.md", "Hand-made\n")
    box.write(box.folder / "skills/one/SKILL.md", "---\nname: one\ndescription: d\n---\n")
    skills = {"sources": ["./skills"], "mode": "copy"}
    box.manifest({"agents": ["claude-code", "codex"], "servers": {"a": {"command": "run"}}, "skills": skills})
    launcher.run("apply", "--yes", before_step=lambda step: KILL if is_commit(step) else None)
    box.write(".codex/config.toml", box.read(".codex/config.toml").replace("command =", "# Inside\ncommand ="))
    box.write(".claude/skills/one/notes.txt", "Since\n")

    said = box.run("apply", code=1).err
    assert box.read(".codex/config.toml") == "# Mine\n"
    assert "# Inside" in box.read(re.search(r"is kept as ~/(\S+toml)", said)[1])
    assert box.read(re.search(r"stays in ~/(\S+one)", said)[1] + "/SKILL.md") == "Hand-made\n"
    assert box.read(".claude/skills/one/notes.txt") == "Since\n"
