"""The usual forms of frequent calls. Only compiled code can use it."""
