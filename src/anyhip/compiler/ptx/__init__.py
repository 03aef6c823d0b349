"""Reads PTX, inline or as a whole module, and turns it into portable IR for the CPU."""
