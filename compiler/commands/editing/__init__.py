"""`init`, and the commands that edit the manifest."""
