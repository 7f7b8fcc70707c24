"""The list of commands in `--help`, grouped by task."""

from typing import Any

from typer.core import TyperGroup

TASKS = {
    "Every day": ("status", "plan", "apply", "check", "verify"),
    "Get started": ("demo", "import", "init", "validate", "schema"),
    "Change the manifest": ("server", "skill", "plugin", "policy", "hook"),
    "Keep current": ("outdated", "upgrade", "audit", "lock", "prune", "watch"),
    "Undo": ("history", "rollback", "destroy"),
    "Find a fault": ("doctor", "health", "probe", "demo-server"),
    "The gateway": ("tool", "auth", "stats", "dashboard", "resume", "models", "serve", "wrap"),
}
_TASK_OF = {name: task for task, names in TASKS.items() for name in names}


class ByTask(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        for name, command in self.commands.items():
            vars(command)["rich_help_panel"] = _TASK_OF[name]

    def list_commands(self, ctx: Any) -> list[str]:
        return [name for name in _TASK_OF if name in self.commands]

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """Typer draws its panels only in colour."""
        width = max(map(len, self.commands))
        for task, names in TASKS.items():
            listed = [name for name in names if name in self.commands]
            rows = [(name.ljust(width), self.commands[name].get_short_help_str(200)) for name in listed]
            if rows:
                with formatter.section(task):
                    formatter.write_dl(rows)
