"""Private. The built-in training algorithms, one file a family."""
