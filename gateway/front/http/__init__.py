"""The shared gateway: `serve --http`, and the relay to it."""
