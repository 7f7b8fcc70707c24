"""From the agents' skills to the manifest's sources."""
