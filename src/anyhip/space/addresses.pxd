cimport cython

from anyhip.base.lock cimport Lock
from anyhip.space.allocation cimport Allocation

cdef Lock _lock
cdef list _bounds, _groups


cpdef find(address)
cpdef covering(address)
@cython.locals(found=Allocation)
cdef Allocation allocation_around(size_t address)
@cython.locals(number=Py_ssize_t, index=Py_ssize_t, members=list, found=Allocation)
cdef Allocation range_around(size_t address)
@cython.locals(low=Py_ssize_t, high=Py_ssize_t, middle=Py_ssize_t, each=Allocation)
cdef Py_ssize_t count_up_to(list ranges, size_t address) except -1
