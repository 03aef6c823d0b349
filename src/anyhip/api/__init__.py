"""The Python API. Programs reach its names as `anyhip.NAME`."""
