"""Spelling a server in an agent's dialect."""
