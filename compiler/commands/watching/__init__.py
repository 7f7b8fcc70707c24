"""`watch`: noticing changes, and restoring what was last applied."""
