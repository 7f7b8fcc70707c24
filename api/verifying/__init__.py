"""`verify`: asking the agents themselves what they have loaded."""
