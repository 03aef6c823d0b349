"""Lowers device bitcode to machine code for this CPU. `lower` has the passes in their order."""
