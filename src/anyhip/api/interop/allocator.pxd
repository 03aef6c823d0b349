cimport cython

from anyhip.api.interop.libraries cimport Library, library
from anyhip.api.buffers cimport Buffer
from anyhip.api.pools cimport Pool, pool_buffer
from anyhip.runtime.finalizers cimport defer, drain


cdef class CuPyAllocation:
    cdef Buffer buffer
    cdef Library cupy


@cython.locals(allocation=CuPyAllocation)
cdef CuPyAllocation _allocation(Buffer buffer, Library cupy)


cdef class CuPyAllocator:
    cdef readonly Pool pool
    cdef Library _cupy
    cdef object _gpu, _current_gpu, _memory, _pointer
