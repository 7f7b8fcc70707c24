"""The person and the agents of a history: what they do to the files, and a record of what they are owed."""

import json
import shutil
from itertools import count

from apply.history_files import COMMENT, CONTESTED, configs

SKILLS = ("one", "two")


class Manifest:
    def __init__(self, name, folder, scope, agents, rng):
        self.name, self.rng, self.known_agents = name, rng, agents
        self.path = folder / f"{name}.yaml"
        self.value = {"version": 1, "name": name, "scope": scope, "agents": agents, "servers": {}}

    def edit(self, what):
        """Values come from small sets, so that two manifests often agree, and often do not."""
        rng, value = self.rng, self.value
        if what == "servers":
            name = rng.choice("abc")
            keys = {key: rng.choice(["m1", "m2"]) for key in rng.sample("KL", rng.randrange(3))}
            local = {"command": rng.choice(["m1", "m2"]), "args": ["m3"] * rng.randrange(2), "env": keys}
            server = rng.choice(
                [None, {"command": "m1"}, {"command": "m1"}, local, local, {"url": "https://m1.example"}]
            )
            servers = value["servers"] | {name: server and {key: each for key, each in server.items() if each}}
            value["servers"] = {name: server for name, server in servers.items() if server}
            return
        settings = [{"access": "deny"}, {"access": "ask"}, {"auto_approve": True}]
        value[what] = {
            "agents": lambda: rng.sample(self.known_agents, rng.randint(1, len(self.known_agents))),
            "gateway": lambda: None if "gateway" in value else {"name": "agentform"},
            "instructions": lambda: rng.choice([None, "./rules-1.md", "./rules-2.md"]),
            "policies": lambda: [
                {"match": f"{rng.choice('abc')}/{rng.choice('xy')}", **rng.choice(settings)}
                for _ in range(rng.randrange(3))
            ],
            "skills": lambda: {
                "sources": [f"./skills/{name}" for name in rng.sample(SKILLS, rng.randint(1, 2))],
                "mode": rng.choice(["link", "copy"]),
            },
        }[what]()
        if not value[what] or (what == "skills" and rng.random() < 0.2):
            del value[what]

    def claims(self):
        names = ["agentform"] if "gateway" in self.value else self.value["servers"]
        return {(agent, name) for agent in self.value["agents"] for name in names}

    def as_saved(self):
        policies = [each for each in self.value.get("policies", []) if each["match"][0] in self.value["servers"]]
        return self.value | {"policies": policies}

    def save(self):
        self.path.write_text(json.dumps(self.as_saved()))


class User:
    """Each public method is one step, and returns what it did."""

    new_manifest = Manifest

    def __init__(self, box, scope, rng):
        self.box, self.rng, self._numbers = box, rng, count(1)
        base = box.home if scope == "user" else box.folder
        self.configs = configs(base, scope)
        self.skill_folders = [base / ".claude/skills", base / ".agents/skills"]
        self.notes = [base / name for name in ((".claude/CLAUDE.md", ".codex/AGENTS.md") if scope == "user" else ())]
        self.notes = self.notes or [base / "AGENTS.md"]
        agents = sorted({config.agent for config in self.configs})
        self.manifests = [self.new_manifest(name, box.folder, scope, agents, rng) for name in ("first", "second")]

        self.added_keys = set()
        """The marks of keys added to contested entries: no manifest sets them, so they go only with the entry."""
        self.originals = {}
        """By config and name, entries written before any manifest had the name. `destroy` owes them back."""
        self.touched = set()
        """The contested entries that were edited by hand since."""
        self.skill_files = {}
        """By mark, the real path of each file written into a skill folder."""
        self.own_folders = {}
        """The same for folders made by hand before anything was applied, which `destroy` owes back."""
        self._furnish()

    def write_sources(self):
        for number in (1, 2):
            self.box.write(self.box.folder / f"rules-{number}.md", f"Rule m{number}.\n")
        for name in SKILLS:
            self.box.write(self.box.folder / f"skills/{name}/SKILL.md", f"---\nname: {name}\ndescription: d\n---\n")

    def _furnish(self):
        rng = self.rng
        self.write_sources()
        for config in (config for config in self.configs if config.key and rng.random() < 0.7):
            for name in rng.sample("abc", rng.randrange(3)):
                command = rng.choice([self._mark(), "m1"])
                self.originals[config, name] = config.command_entry(command) | {"note": self._mark(self.added_keys)}
            entries = {name: entry for (place, name), entry in self.originals.items() if place is config}
            config.dump({"theme": self._mark(), config.key: entries}, rng)
        for _ in range(rng.randrange(3)):
            self.write_in_skill()
        self.own_folders = dict(self.skill_files)
        for manifest in self.manifests:
            for what in ("servers", "servers", "servers", *rng.sample(["skills", "policies", "instructions"], 2)):
                manifest.edit(what)
            manifest.save()

    def _mark(self, kind=None):
        mark = f"u{next(self._numbers)}x"
        if kind is not None:
            kind.add(mark)
        return mark

    def _save(self, config, value):
        """As an editor would: the comments stay, though they may stand elsewhere."""
        comments = COMMENT.findall(config.text())
        config.dump(value, self.rng)
        for mark in comments:
            config.add_comment(mark, self.rng)

    def pick_manifest(self):
        return self.manifests[self.rng.random() < 0.35]

    def edit_manifest(self):
        manifest = self.pick_manifest()
        what = self.rng.choice(["servers"] * 3 + ["skills"] * 2 + ["agents", "gateway", "instructions", "policies"])
        manifest.edit(what)
        manifest.save()
        return f"{manifest.name}: {what} = {manifest.value.get(what)}"

    def write_own_value(self):
        config, mark = self.rng.choice(self.configs), self._mark()
        value = config.load()
        if config.key is None:
            rules = value.setdefault("permissions", {}).setdefault(self.rng.choice(["allow", "ask", "deny"]), [])
            rules.insert(self.rng.randint(0, len(rules)), f"Bash({mark})")
        elif self.rng.random() < 0.3:
            value[f"setting_{mark}"] = mark
        else:
            value[config.key] = config.entries() | {f"own_{mark}": config.command_entry(mark)}
        self._save(config, value)
        return f"{mark} in {config.path.name}"

    def edit_contested_entry(self):
        rng = self.rng
        config = rng.choice([config for config in self.configs if config.key])
        value, entries = config.load(), config.entries()
        present = [name for name in CONTESTED if name in entries]
        name = rng.choice(present if present and rng.random() < 0.8 else "abc")
        how = rng.choice(["value", "env", "key", "key", "delete"]) if name in entries else "write"
        if how == "delete":
            del entries[name]
        elif how == "key":
            entries[name][f"note_{rng.randrange(3)}"] = self._mark(self.added_keys)
        elif how == "env":
            entries[name].setdefault("envs" if config.agent == "goose" else "env", {})[rng.choice("KM")] = self._mark()
        else:
            entries[name] = entries.get(name, {}) | config.command_entry(self._mark())
        self.touched.add((config, name))
        self._save(config, value | {config.key: entries})
        return f"{how}: {name} = {entries.get(name)} in {config.path.name}"

    def write_comment(self):
        if not (able := [config for config in self.configs if config.syntax != "json" and config.path.exists()]):
            return "nowhere"
        config, marks = self.rng.choice(able), [self._mark() for _ in range(3)]
        for mark in marks:
            config.add_comment(mark, self.rng)
        return f"{marks} in {config.path.name}"

    def write_instructions(self):
        path, mark = self.rng.choice(self.notes), self._mark()
        text = path.read_text() if path.exists() else ""
        self.box.write(path, self.rng.choice([f"{mark}\n{text}", f"{text}{mark}\n", f"{text}\n{mark}\n"]).encode())
        return f"{mark} in {path.name}"

    def write_in_skill(self):
        """Into the user's own folder, our copy, or through our link into the source: whichever is there."""
        rng, mark = self.rng, self._mark()
        folder = rng.choice(self.skill_folders) / rng.choice([*SKILLS, *SKILLS, "own"])
        path = folder / rng.choice([f"{mark}.txt", f"deep/{mark}.txt", ".env", "SKILL.md"])
        self.box.write(path, (path.read_bytes() if path.exists() else b"") + f"{mark}\n".encode())
        self.skill_files[mark] = path.resolve()
        return f"{mark} in {path.relative_to(folder.parents[2])}"

    def edit_skill_source(self):
        path, mark = self.box.folder / f"skills/{self.rng.choice(SKILLS)}/SKILL.md", self._mark()
        path.write_text(f"{path.read_text()}{mark}\n")
        self.skill_files[mark] = path
        return f"{mark} in {path.parent.name}"

    def delete_view(self):
        view = self.rng.choice(self.skill_folders) / self.rng.choice(SKILLS)
        if view.exists():
            view.unlink() if view.is_symlink() else shutil.rmtree(view)
        for record in (self.skill_files, self.own_folders):
            for mark in [mark for mark, path in record.items() if path.is_relative_to(view)]:
                del record[mark]
        return str(view.relative_to(view.parents[2]))

    def agent_rewrites(self):
        """It keeps every value, and no comment, order or style."""
        config, mark = self.rng.choice(self.configs), self._mark()
        config.dump(config.load() | {"last_run": mark}, self.rng)
        return f"{mark} in {config.path.name}"
