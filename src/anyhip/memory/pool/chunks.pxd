cimport cython


@cython.final
cdef class Chunk:
    cdef object physical
    cdef readonly size_t home
    cdef size_t origin
    cdef list slots, claims
    cdef long long survey


@cython.final
cdef class Chunks:
    cdef readonly object bank
    cdef readonly size_t size, reserved, moves
    cdef dict mapped, _access_of
    cdef list unwanted
    cdef object _backend

    cpdef Chunk create(self)
    cpdef Chunk accept(self, Chunk chunk)
    cpdef Chunk give_away(self, Chunk chunk)
    cpdef void release(self, list chunks)
    @cython.locals(chunk=Chunk)
    cpdef void forget(self, list chunks)
    @cython.locals(chunk=Chunk)
    cpdef void show(self, list slots, list chunks)
    @cython.locals(chunk=Chunk)
    cdef void _unmap(self, list slots)
    @cython.locals(start=size_t, end=size_t, slot=size_t)
    cpdef list runs(self, list slots)
