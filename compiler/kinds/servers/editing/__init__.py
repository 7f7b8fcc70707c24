"""Edits to the manifest's `servers` and `policies`."""
