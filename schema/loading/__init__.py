"""From a manifest's files to its model, with a place for every problem."""
