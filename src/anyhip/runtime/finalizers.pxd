cdef object _deferred, _waiting
cdef list _refusal

cpdef void defer(action)
cpdef void drain()
cpdef void drain_finished()
