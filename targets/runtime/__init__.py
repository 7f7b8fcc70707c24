"""The bundle, and the entries that start the runtime on it."""
