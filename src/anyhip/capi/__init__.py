"""HIP's C API."""
