"""One server as itself."""
