"""The HIP GPU runtime, on NVIDIA GPUs and plain CPUs."""
