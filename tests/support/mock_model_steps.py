"""What a scripted model can do with an agent's own tools, in words that fit every agent."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Shell:
    command: str


@dataclass(frozen=True)
class Read:
    path: Path


@dataclass(frozen=True)
class Search:
    pattern: str
    folder: Path


@dataclass(frozen=True)
class Write:
    path: Path
    text: str


@dataclass(frozen=True)
class Edit:
    """Replaces one whole line. Most agents refuse unless the file was read earlier in the session."""

    path: Path
    old: str
    new: str


@dataclass(frozen=True)
class Delegate:
    """Starts a subagent, which takes these steps, and waits for it."""

    subagent: str
    steps: tuple = ()

    @property
    def task(self):
        """By these words the model knows the subagent's requests from its parent's."""
        return f"Do the errand of <{self.subagent}>."
