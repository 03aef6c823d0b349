cdef list OBSERVERS
