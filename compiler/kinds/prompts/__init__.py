"""Subagents, commands and rules: three kinds with one implementation."""
