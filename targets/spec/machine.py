"""The facts about a machine that decide where files live."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from ...schema.frozen import frozen

OperatingSystem = Literal["linux", "macos", "windows"]


@frozen
class Machine:
    os: OperatingSystem
    home: Path
    env: Mapping[str, str]
    """The variables that may relocate files. Empty under `--home`, so that nothing escapes it."""

    def named(self, variable: str) -> Path | None:
        """The place that a variable names, if that is usable and not the home itself."""
        return path if (path := self.folder(variable)) != self.home else None

    def folder(self, variable: str, *default: str) -> Path:
        """The folder that a variable names, or else the default under home."""
        value = self.env.get(variable, "")
        if value == "~" or value.startswith(("~/", "~\\")):
            return self.home / value[2:]
        return Path(value) if Path(value).is_absolute() else self.home.joinpath(*default)

    @property
    def xdg_config(self) -> Path:
        return self.folder("XDG_CONFIG_HOME", ".config")

    @property
    def app_config(self) -> Path:
        """Where desktop applications keep their settings."""
        if self.os == "windows":
            return self.folder("APPDATA", "AppData", "Roaming")
        return self.home / "Library" / "Application Support" if self.os == "macos" else self.xdg_config
