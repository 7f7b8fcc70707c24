"""What the `skill` commands do to sources and the lock."""
