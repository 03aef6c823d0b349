cimport cython

from anyhip.runtime.stream cimport Point, Stream

cdef list OPEN


cdef class Event:
    cdef readonly object device
    cdef readonly bint timing
    cdef public Point point
    cdef public object captured

    cpdef void record(self, Stream stream)
    @cython.locals(point=Point)
    cpdef void order(self, Stream stream)
    cpdef bint query(self) except -1
    cpdef void synchronize(self)
    cdef Point _host_point(self, str call)
