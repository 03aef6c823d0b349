"""Lowers device bitcode to PTX."""
