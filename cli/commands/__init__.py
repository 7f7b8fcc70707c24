"""Each command parses its arguments, calls `api`, and hands the result to a view."""
