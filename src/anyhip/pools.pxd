cimport cython

from anyhip.base.clock cimport Resource
from anyhip.memory.pool cimport MemoryPool
from anyhip.runtime.finalizers cimport defer, drain
from anyhip.runtime.stream cimport Stream as CoreStream
from anyhip.space.allocation cimport Allocation
from anyhip.streams cimport resolve

cdef object KEEP_ALL


cdef class Lease(Resource):
    cdef Allocation allocation
    cdef CoreStream stream
    cdef Resource used_through


@cython.final
@cython.no_gc
cdef class Buffer:
    cdef readonly size_t address, size
    cdef Allocation _allocation
    cdef Lease _lease
    cdef readonly CoreStream _stream
    cdef readonly object _device
    cdef bint _freed

    @cython.locals(lease=Lease)
    cdef Resource require_resource(self)
    @cython.locals(lease=Lease)
    cdef Lease _start_lease(self)
    cpdef bint usable_on(self, device) except -1


cdef class Pool:
    cdef readonly MemoryPool _core
    cdef object __weakref__


cpdef Buffer array_buffer(size, CoreStream stream)

@cython.locals(buffer=Buffer)
cpdef Buffer pool_buffer(MemoryPool pool, size, CoreStream stream)

@cython.locals(buffer=Buffer)
cpdef Buffer buffer_over(Allocation allocation, CoreStream stream)

@cython.locals(size=cython.longlong)
cdef size_t _size(str name, value) except? 0
