"""The handlers of CUDA's calls that HIP lacks, or answers otherwise."""
