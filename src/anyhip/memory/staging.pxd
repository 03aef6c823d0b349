cimport cython

from anyhip.base.lock cimport Lock


@cython.final
cdef class Slab:
    cdef size_t address, used, pieces
    cdef object _give_back


@cython.final
cdef class Piece:
    cdef Slab _slab


cdef Lock _lock
cdef Slab _current

cpdef tuple take(Py_ssize_t size)
