from libc.stdint cimport uint64_t


cdef bint launched(const uint64_t* words, uint64_t stream_handle, bint is_cuda) except -1
