cimport cython

from anyhip.arrays cimport Array
from anyhip.pools cimport Buffer

cdef class Packer


@cython.final
cdef class Slot:
    cdef readonly object parameter
    cdef readonly str kernel, path, element
    cdef public str code
    cdef bint is_pointer, is_number
    cdef Packer _fields
    cdef set _matching


@cython.final
cdef class Packer:
    cdef str _title
    cdef list _slots
    cdef object _pack

    @cython.locals(
        slot=Slot, array=Array, buffer=Buffer, items=list, count=Py_ssize_t, position=Py_ssize_t
    )
    cpdef bytes pack(self, tuple values, device, list resources)
