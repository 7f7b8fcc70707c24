"""Subagents, commands and rules: from the reference agent's form to any other, and back."""
