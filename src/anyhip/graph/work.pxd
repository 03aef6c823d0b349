cimport cython

from anyhip.base.commands cimport Command, Copy, Fill, HostCall, Launch

cdef object _KERNEL, GRAPH_HOOKS


@cython.final
cdef class Work:
    cdef readonly object type, value, device, given, kind, origin
    cdef readonly tuple places


cpdef Work command_work(Command command, device, given=*, kind=*)
