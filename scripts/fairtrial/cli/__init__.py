"""Private. The `fairtrial` command."""
