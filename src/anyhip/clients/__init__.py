"""Makes Python packages that were built for ROCm, such as CuPy, run on anyhip."""
