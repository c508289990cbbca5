"""Private. From a grid of cells to a table: its layout, its columns and their roles."""
