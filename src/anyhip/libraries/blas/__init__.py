"""The handlers of cuBLAS, hipBLAS and their Lt libraries. Matrices are stored by columns."""
