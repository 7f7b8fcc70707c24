"""What git knows of the user's files, and of a lock that it could not merge."""
