cimport cython

from anyhip.graph.work cimport Work

cdef object _new_tuple


@cython.final
cdef class Schedule:
    cdef object _target
    cdef list _starts, _segments, _slots, _side_streams, _types
    cdef dict _events

    @cython.locals(index=Py_ssize_t, work=Work, steps=list, devices=list, ends=list, parents=tuple, legs=list)
    cdef tuple _expand(self, list works, list after)


cdef list _route(Work work, target)
cdef bint _acts(Work work) except -1
