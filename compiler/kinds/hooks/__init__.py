"""Hooks, policies about the agents' own tools, and breakers on those: all that our hook runs."""
