cimport cython

from anyhip.runtime.stream cimport Stream


cdef class Library:
    cdef readonly list alone
    cdef object _device, _gpu, _handle, _current
    cdef dict _known
    cdef Stream _latest

    cpdef object handle(self)
    @cython.locals(latest=Stream)
    cpdef Stream stream(self)
    cpdef bint is_only(self, Stream stream) except -1


cdef class Torch(Library):
    cpdef object handle(self)


cdef class CuPy(Library):
    cpdef object handle(self)


cpdef Library library(kind, device)
cpdef Stream home_stream(Stream stream, bint is_implied, Stream theirs)
