"""This machine, the state folder, git and the archive."""
