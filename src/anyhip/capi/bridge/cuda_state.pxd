cimport cython

from anyhip.base.commands cimport Launch, Shape

cdef int _BINDS, _NO_FAULT, _INITIALIZED, _CURRENT
cdef bint _is_initialized, _runtime_was_used, _fault_was_reported, _some_limit_is_lowered

cpdef int needs_of(str api, str kind)
cpdef void admit(int needs)
cpdef void note_fault()
@cython.locals(shape=Shape)
cpdef bint is_surely_allowed(Launch launch)
