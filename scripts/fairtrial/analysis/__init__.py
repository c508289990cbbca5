"""Private. From run files to tables and verdicts."""
