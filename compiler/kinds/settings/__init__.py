"""Keys of the agents' own settings files."""
