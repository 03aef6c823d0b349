cdef class FastReader:
    cdef readonly object kind

    cpdef size_t address(self, value, str element, int gpu) except? 0


cpdef FastReader fast_reader_for(value)
