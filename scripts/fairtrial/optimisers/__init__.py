"""Private. Optimisers of small networks."""
