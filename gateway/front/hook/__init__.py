"""What an agent's hooks start. Each call is a new process that the agent waits for, so this imports little."""
