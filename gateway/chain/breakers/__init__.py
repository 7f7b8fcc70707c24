"""Stopping calls that go round in a loop."""
