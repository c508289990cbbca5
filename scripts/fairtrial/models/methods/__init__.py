"""Private. The built-in models, one file a family."""
