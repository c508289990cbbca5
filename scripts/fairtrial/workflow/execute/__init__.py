"""Private. Doing tasks: the pool of workers, loading plug-ins, and what the terminal shows."""
