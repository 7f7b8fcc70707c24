"""MCP servers, and the agents' own rules about their tools."""
