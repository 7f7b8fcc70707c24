"""Consequences of a plan that its edits do not show."""
