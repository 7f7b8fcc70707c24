"""What others publish, and how it has changed."""
