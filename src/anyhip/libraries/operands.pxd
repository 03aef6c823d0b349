cimport cython

from anyhip.capi.bridge cimport raw
from anyhip.space cimport addresses
from anyhip.space.allocation cimport Allocation


cdef class Operand:
    cdef readonly str name
    cdef readonly size_t address
    cdef readonly object element, below, size
    cdef readonly tuple shape, strides
    cdef readonly Py_ssize_t itemsize
    cdef readonly bint writes
    cdef public bint is_reversed

    cpdef check(self)
    cpdef array(self)
    cpdef fortran_argument(self, item)


cdef class ScatteredOperand(Operand):
    cdef list seen


cdef class HostOperand(Operand):
    cdef bytes copy


@cython.locals(allocation=Allocation)
cpdef require_memory(str name, address, size)
cpdef reach(address)
