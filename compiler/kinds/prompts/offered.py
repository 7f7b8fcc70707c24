"""What other kinds add: `Gathered(gives={"subagents": [Offered(...)]})`, and the same for commands and rules."""

from pathlib import Path

from ....schema.frozen import frozen
from ...engine.claims import Keys


@frozen
class Offered:
    name: str
    plugin: str
    text: str
    """In the reference form."""
    file: Path
    agents: frozenset[str]
    keys: Keys
