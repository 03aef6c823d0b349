cimport cython

from anyhip.graph.work cimport Work


@cython.final
cdef class Plan:
    cdef object _target
    cdef list _starts, _segments, _slots, _lanes, _commands
    cdef dict _events

    cdef list _route(self, Work work)
    @cython.locals(work=Work, steps=list, devices=list, ends=list, parents=tuple, legs=list)
    cdef tuple _expand(self, works, after)


cdef bint _acts(Work work) except -1
