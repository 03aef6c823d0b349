"""Pools, virtual memory, host memory and copies."""
