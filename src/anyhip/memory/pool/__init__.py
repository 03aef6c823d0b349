"""The stream-ordered memory pool."""
