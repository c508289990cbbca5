"""Private. Models on tables."""
