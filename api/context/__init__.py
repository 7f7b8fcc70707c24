"""What tool definitions and skills cost in an agent's context."""
