"""The parts of a plugin that is in some agent's own layout."""
