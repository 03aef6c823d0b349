cimport cython

from anyhip.base.lock cimport Lock

cdef Lock _lock
cdef list _bounds, _groups


cpdef find(address)
@cython.locals(number=Py_ssize_t, index=Py_ssize_t, starts=list, members=list)
cpdef covering(address)
