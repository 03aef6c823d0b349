from libc.stdint cimport uint64_t

from anyhip.runtime.current cimport ThreadState


cdef bint launched(const uint64_t* words, uint64_t stream_handle, ThreadState state) except -1
