"""Scoring a server's reliability."""
