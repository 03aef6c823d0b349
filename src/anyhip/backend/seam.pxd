from anyhip.base.commands cimport Command


cdef class Fence:
    cpdef bint done(self) except -1
    cpdef void wait(self)
    cpdef double since(self, Fence start)


cdef class Queue:
    cpdef void submit(self, Command command)
    cpdef Fence signal(self, bint timed)
    cpdef bint wait(self, Fence fence) except -1
    cpdef void close(self)
    cpdef bint captured(self) except -1
