"""From HIP and CUDA source to bundles, and from bundles to code that a device runs."""
