"""Private. The Python interface, whose names `fairtrial` exports."""
