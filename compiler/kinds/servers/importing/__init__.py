"""From the agents' entries to the manifest's servers and policies."""
