"""What the import of every kind shares."""
