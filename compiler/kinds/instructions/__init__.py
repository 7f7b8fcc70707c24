"""One text, as a block in each agent's instruction file."""
