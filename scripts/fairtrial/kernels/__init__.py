"""Private. Compiled kernels for small fully connected networks."""
