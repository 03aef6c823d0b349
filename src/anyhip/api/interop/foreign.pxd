cimport cython

from anyhip.base.clock cimport Resource
from anyhip.api.interop.libraries cimport library

cdef dict _torch_elements, _readers


@cython.final
cdef class Foreign(Resource):
    cdef readonly object owner, dtype, address
    cdef readonly str element
    cdef readonly int gpu
    cdef readonly bint contiguous, read_only, must_hold


@cython.locals(foreign=Foreign)
cdef Foreign _foreign(owner, dtype, str element, address, int gpu)
cdef bint _is_on(device, int gpu) except -1
cpdef Foreign borrow(value, device)
