cimport cython

from anyhip.runtime.current cimport ThreadState, enter


cdef class Registry:
    cdef readonly str noun
    cdef dict _objects, _handles

    cpdef find(self, handle)
    cpdef handle(self, target)
    cpdef bint remove(self, target) except -1


cdef class Streams(Registry):
    @cython.locals(state=ThreadState)
    cpdef find(self, handle)
    cpdef handle(self, target)


cdef class Devices(Registry):
    cpdef find(self, handle)
    cpdef handle(self, target)
