"""Private. Files as people have them, read into datasets."""
