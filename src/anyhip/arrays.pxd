from anyhip.interop.capsules cimport Viewable
from anyhip.buffers cimport Buffer
from anyhip.streams cimport resolve


cdef class Array(Viewable):
    cdef readonly Buffer buffer
    cdef readonly tuple shape
    cdef readonly object dtype, nbytes, address
    cdef public bint read_only
    cdef readonly str _element
    cdef object _loan
    cdef object __weakref__
