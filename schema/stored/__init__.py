"""The files that agentform keeps: the lock and the state."""
