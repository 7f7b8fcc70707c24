"""Edits to the user's manifest, as new text. Nothing here writes it."""
