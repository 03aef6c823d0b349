cdef class Glancer:
    cdef readonly object kind

    cpdef size_t address(self, value, str element, int gpu) except? 0


cpdef Glancer glancer_for(value)
