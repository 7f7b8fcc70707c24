"""What the servers offer, as cached and as pinned."""
