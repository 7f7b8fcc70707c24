"""Each command, as a short composition of the other folders."""
