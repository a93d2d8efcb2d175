"""The adapter for derivatives that are written by hand in NumPy."""
