"""What other kinds add to an agent's instructions: `Gathered(gives={"instructions": [Section(...)]})`."""

from ....schema.frozen import frozen
from ...engine.claims import Keys


@frozen
class Section:
    """Markdown that follows the manifest's own instructions in the block, as it is: `@path` in it is not expanded."""

    name: str
    """For messages, such as `rules/testing`."""
    text: str
    agents: frozenset[str]
    place: Keys
    """Where the manifest asks for it."""
