"""What every part of the runtime shares."""
