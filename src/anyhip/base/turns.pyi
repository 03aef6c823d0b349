"""How threads that make C calls take turns at the GIL. Only compiled code can use it."""
