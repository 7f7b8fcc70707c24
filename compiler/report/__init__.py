"""A plan as masked JSON, and saved plans."""
