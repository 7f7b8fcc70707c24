"""`import`: from what the agents have to a manifest."""
