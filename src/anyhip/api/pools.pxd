cimport cython

from anyhip.api.buffers cimport Buffer, buffer_over, byte_count, empty_buffer
from anyhip.memory.pool.pool cimport MemoryPool
from anyhip.runtime.finalizers cimport defer, drain
from anyhip.runtime.stream cimport Stream as CoreStream
from anyhip.space.allocation cimport Allocation
from anyhip.api.streams cimport resolve

cdef object KEEP_ALL


cdef class Pool:
    cdef readonly MemoryPool _core
    cdef object __weakref__


cdef CoreStream _on(MemoryPool pool, CoreStream current)
cpdef Buffer array_buffer(size, CoreStream stream)

@cython.locals(allocation=Allocation)
cpdef Buffer pool_buffer(MemoryPool pool, size, CoreStream stream)
