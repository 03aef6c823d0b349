cimport cython


cdef class Timeline:
    cdef public long long count, finished, synchronized
    cdef public bint retired

    cpdef bint reached(self, long long count) except -1


@cython.locals(joined=dict, line=Timeline)
cpdef dict join(dict clock, dict other, Timeline timeline, long long count)


cdef class Resource:
    cdef public Timeline last_line
    cdef public long long last_count
    cdef public dict earlier
    cdef public list partners

    @cython.locals(previous=Timeline)
    cpdef void touch(self, Timeline timeline, long long count)
    @cython.locals(line=Timeline)
    cdef void _remember(self, Timeline previous)
    cpdef dict uses(self)
