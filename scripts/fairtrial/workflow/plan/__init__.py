"""Private. From a config to tasks, which of them are due, and their batches for a cluster."""
