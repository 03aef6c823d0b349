cimport cython

from anyhip.api.interop.libraries cimport Library, library
from anyhip.api.buffers cimport Buffer
from anyhip.api.pools cimport Pool, pool_buffer
from anyhip.runtime.finalizers cimport defer, drain


cdef class Block:
    cdef Buffer buffer
    cdef Library partner


@cython.locals(block=Block)
cdef Block _block(Buffer buffer, Library partner)


cdef class CuPyAllocator:
    cdef readonly Pool pool
    cdef Library _partner
    cdef object _gpu, _current_gpu, _memory, _pointer
