cimport cython
from cpython.ref cimport PyObject

from anyhip.api.kernel_arguments cimport Packer, Slot
from anyhip.api.arrays cimport Array
from anyhip.base.commands cimport Launch, Shape
from anyhip.api.interop.fast_readers cimport Glancer
from anyhip.api.interop.libraries cimport Library
from anyhip.runtime.kernel cimport Kernel, Placed
from anyhip.runtime.stream cimport Stream


cdef class Shortcut


cdef class Call:
    cdef void* _entry
    cdef Shortcut _shortcut
    cdef Shape _shape
    cdef object _kernel, _stream

    cdef void _launch(self, tuple arguments)


@cython.final
cdef class Shortcut:
    cdef Kernel _kernel
    cdef Placed _placed  # Where the launch's shape has been checked.
    cdef list _slots
    cdef Launch _launch
    cdef Glancer _glancer  # That of the launch's foreign arrays.
    cdef Library _partner
    cdef bint _is_busy

    cdef inline bint launched(self, Call call, PyObject** values, Py_ssize_t count) except -1
    cdef inline bint _pack(self, PyObject** values, Placed placed) except -1
    cdef inline size_t _own_address(self, Array array, Slot slot, Placed placed) except? 0
    cdef size_t _foreign_address(self, value, Slot slot, Placed placed) except? 0
    cdef Stream _home(self, Stream stream, bint is_implied)
