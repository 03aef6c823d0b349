"""Passes that make one thread's code record what it does."""
