"""Reading an agent's entry back as a server."""
