"""`doctor`: checks that start nothing and change nothing."""
