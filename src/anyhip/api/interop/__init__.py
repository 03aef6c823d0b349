"""Sharing memory and stream order with NumPy, PyTorch, CuPy, JAX and their like."""
