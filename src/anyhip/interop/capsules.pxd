cdef class Viewable:
    pass
