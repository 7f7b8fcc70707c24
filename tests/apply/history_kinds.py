"""A person and manifests that also have subagents, commands, rules, settings, hooks and rules for the shell."""

from itertools import product

from apply.history_files import MARK
from apply.history_user import Manifest, User

PROMPT_FOLDERS = {"subagents": "agents", "commands": "commands", "rules": "rules"}
CONTESTED_SETTING = "model"
FURTHER = (*PROMPT_FOLDERS, "settings", "hooks", "shell")


class WholeManifest(Manifest):
    shell = ()

    def edit(self, what):
        super().edit(what)
        self.edit_further(self.rng.choice(FURTHER))

    def edit_further(self, what):
        rng, number = self.rng, self.rng.choice("12")
        if what == "shell":
            rule = {"shell": f"m{number} *", "access": rng.choice(["deny", "ask"])}
            self.shell = [rule | {"accept_gap": ["goose", "zed", "codex"]}] * rng.randrange(2)
        elif rng.random() < 0.25:
            self.value.pop(what, None)
        elif what == "settings":
            self.value[what] = {"claude-code": {CONTESTED_SETTING: f"m{number}"}, "codex": {"model_verbosity": "low"}}
        elif what == "hooks":
            self.value[what] = {"log": {"event": rng.choice(["session_start", "turn_end"]), "run": f"echo m{number}"}}
        else:
            self.value[what] = f"./{what}-{number}"

    def as_saved(self):
        value = super().as_saved()
        settings = {agent: keys for agent, keys in value.get("settings", {}).items() if agent in value["agents"]}
        shell = [rule | {"accept_gap": [a for a in rule["accept_gap"] if a in value["agents"]]} for rule in self.shell]
        return value | {"settings": settings, "policies": [*value["policies"], *shell]}


class WholeUser(User):
    new_manifest = WholeManifest

    def _furnish(self):
        self.settings = next(config for config in self.configs if config.key is None)
        self.prompt_folders = {kind: self.settings.path.parent / name for kind, name in PROMPT_FOLDERS.items()}
        self.prompt_marks = {}
        """By mark, the subagent, command or rule that it was written into."""
        for kind, (number, names) in product(PROMPT_FOLDERS, enumerate([("p",), ("p", "q")], 1)):
            for name in names:
                text = f"---\ndescription: d\n---\nStep {name} of m{number}.\n"
                self.box.write(self.box.folder / f"{kind}-{number}/{name}.md", text)
        super()._furnish()
        for _ in range(self.rng.randrange(3)):
            self.write_prompt()
        self.first_setting = self.write_setting() if self.rng.random() < 0.5 else None
        """`destroy` owes it back, unless it is edited later."""

    def prompt_files(self):
        return [file for folder in self.prompt_folders.values() for file in folder.glob("*.md")]

    def contested_marks(self):
        return set(MARK.findall(self.settings.load().get(CONTESTED_SETTING, "")))

    def write_prompt(self):
        """Into a file of the user's own, or into ours, or where ours will come."""
        path, mark = self._some_prompt(), self._mark()
        text = path.read_text() if path.exists() else "---\ndescription: d\n---\n"
        self.box.write(path, f"{text}{mark}\n")
        self.prompt_marks[mark] = path
        return f"{mark} in {path.parent.name}/{path.name}"

    def delete_prompt(self):
        (path := self._some_prompt()).unlink(missing_ok=True)
        self.prompt_marks = {mark: place for mark, place in self.prompt_marks.items() if place != path}
        return f"{path.parent.name}/{path.name}"

    def write_own_hook(self):
        value, mark = self.settings.load(), self._mark()
        groups = value.setdefault("hooks", {}).setdefault(self.rng.choice(["SessionStart", "Stop", "PreToolUse"]), [])
        groups.insert(self.rng.randint(0, len(groups)), {"hooks": [{"type": "command", "command": mark}]})
        self._save(self.settings, value)
        return mark

    def write_setting(self):
        self.first_setting, mark = None, self._mark()
        self._save(self.settings, self.settings.load() | {CONTESTED_SETTING: mark})
        return mark

    def _some_prompt(self):
        return self.rng.choice(list(self.prompt_folders.values())) / f"{self.rng.choice(['p', 'q', 'own'])}.md"
