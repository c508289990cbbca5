"""Private. Keys, the plan, the store and the worker processes."""
