"""Private. From a source to the rows that a method sees."""
