"""A small typed model of LLVM IR: as much of it as clang makes for device code."""
