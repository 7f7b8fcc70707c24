"""Listing, searching and calling the tools that were last applied."""
