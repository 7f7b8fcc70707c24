"""`check`, here and in a bare clone."""
