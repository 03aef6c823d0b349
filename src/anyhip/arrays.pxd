from anyhip.pools cimport Buffer
from anyhip.streams cimport resolve


cdef class Array:
    cdef readonly Buffer buffer
    cdef readonly tuple shape
    cdef readonly object dtype, nbytes, address
    cdef readonly str _element
    cdef object __weakref__
