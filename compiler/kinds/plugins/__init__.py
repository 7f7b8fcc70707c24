"""Agent Plugins 1.0.0 packages: reading them, and turning them into servers and skills."""
