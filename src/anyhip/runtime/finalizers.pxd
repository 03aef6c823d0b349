cdef object _deferred, _waiting
cdef list _refusal
cdef bint _any_deferred

cpdef void defer(action)
cpdef void drain()
cpdef void drain_finished()
