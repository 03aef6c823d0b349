cimport cython

from anyhip.base.lock cimport Lock


@cython.final
cdef class Slab:
    cdef size_t address, used, pieces
    cdef object _give_back


@cython.final
cdef class Scratch:
    cdef readonly size_t address
    cdef Slab _slab


cdef size_t _SLAB
cdef Py_ssize_t _ALIGNMENT
cdef Lock _lock
cdef Slab _current

@cython.locals(piece=Scratch)
cpdef Scratch take(Py_ssize_t size)
