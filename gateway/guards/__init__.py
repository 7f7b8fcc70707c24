"""Checking results for credentials and injected instructions."""
