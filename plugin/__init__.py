"""Makes this folder a package, so that the wheel carries the agentform skill."""
