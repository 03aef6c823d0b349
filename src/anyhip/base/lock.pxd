cimport cython
from cpython.pythread cimport PyThread_type_lock


@cython.final
cdef class Lock:
    cdef PyThread_type_lock _baton
    cdef readonly int claims

    cpdef void acquire(self) noexcept
    cpdef bint try_acquire(self) noexcept
    cpdef void release(self) noexcept
