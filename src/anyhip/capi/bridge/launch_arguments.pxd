from anyhip.runtime.kernel cimport Kernel

cpdef bytes pack(Kernel kernel, size_t pointers, size_t extra)
