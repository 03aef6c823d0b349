cimport cython

from anyhip.libraries.call cimport Call
from anyhip.runtime.current cimport enter


@cython.final
cdef class Entry:
    cdef readonly object library, function, size
    cdef readonly dict parameters, operands
    cdef readonly tuple names
    cdef public object fortran
    cdef object handler, unpack
    cdef list converters
    cdef dict _blank

    @cython.locals(values=dict, unpacked=tuple, index=Py_ssize_t)
    cpdef answer(self, bytes words)
