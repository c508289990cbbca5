"""Private. The eight preprocessing steps, one a file. Each changes a `Prepared` in place, and records what it did."""
