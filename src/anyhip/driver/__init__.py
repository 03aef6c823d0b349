"""The compiler drivers hipcc, nvcc and clang++, and the root that build systems point at."""
