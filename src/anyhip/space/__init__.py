"""The process's one address space, and the physical chunks mapped into it."""
