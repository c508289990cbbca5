"""Private. Keys, digests of code, and the files of the store."""
