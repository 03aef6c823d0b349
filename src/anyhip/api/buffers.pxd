cimport cython

from anyhip.base.clock cimport Resource
from anyhip.runtime.stream cimport Stream
from anyhip.space.allocation cimport Allocation


@cython.final
cdef class Lease(Resource):
    cdef Allocation allocation
    cdef Stream stream
    cdef Resource used_through


@cython.final
cdef class Buffer:
    cdef readonly size_t address, size
    cdef Allocation _allocation
    cdef Lease _lease
    cdef readonly Stream _stream
    cdef readonly object _device
    cdef bint _freed

    cdef Lease _start_lease(self)
    cpdef bint usable_on(self, device) except -1

    cdef inline Resource require_resource(self):  # Here, so that each launch has it inline.
        if self._lease is None:
            self._start_lease()
        if self._lease.used_through is None:
            return self._lease
        return self._lease.used_through


cpdef Buffer buffer_over(Allocation allocation, Stream stream)
cpdef Buffer empty_buffer(device, Stream stream)
cpdef size_t byte_count(str name, value) except? 0
