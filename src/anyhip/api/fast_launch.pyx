"""A launch whose arguments are numbers and plain arrays, which allocates nothing.

Queues copy a launch, so each kernel fills one command again and again. Anything unusual is left to
the full rules in arguments.py and kernels.py.
"""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING
from cpython.list cimport PyList_GET_ITEM, PyList_GET_SIZE, PyList_SET_ITEM
from cpython.ref cimport Py_INCREF, Py_XDECREF
from libc.string cimport memcpy

from anyhip.base.clock cimport Resource
from anyhip.base.commands cimport make_launch
from anyhip.base.byte_writer cimport blank, store_number
from anyhip.api.buffers cimport Buffer
from anyhip.api.interop.fast_readers cimport glancer_for
from anyhip.api.interop.libraries cimport library
from anyhip.api.streams cimport resolve

from anyhip.runtime import observers

cdef list OBSERVERS = observers.OBSERVERS

cdef extern from "Python.h":
    """
    static void anyhip_call_through(PyObject* object, void* entry) {
        Py_TYPE(object)->tp_vectorcall_offset = (char*)entry - (char*)object;
        Py_TYPE(object)->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
    }
    """
    void anyhip_call_through(object, void*)
    Py_ssize_t PyVectorcall_NARGS(size_t)
    void Py_SET_SIZE(object, Py_ssize_t)


@cython.no_gc
@cython.freelist(4)
cdef class Call:
    def __cinit__(self):
        self._entry = <void*>_enter

    cdef void _launch(self, tuple arguments):
        raise NotImplementedError


def take_calls(Call example not None):
    anyhip_call_through(example, &example._entry)


cdef object _enter(Call call, PyObject** values, size_t flagged_count, PyObject* names):
    cdef Py_ssize_t index, count = PyVectorcall_NARGS(flagged_count)
    if names is not NULL and <tuple>names:
        raise TypeError(f"a kernel takes its arguments by position, not as {(<tuple>names)[0]}=")
    if call._shortcut is None or not call._shortcut.launched(call, values, count):
        call._launch(tuple([<object>values[index] for index in range(count)]))


@cython.final
cdef class Shortcut:
    def __init__(self, Kernel kernel not None, Packer packer not None):
        self._kernel, self._slots = kernel, packer._slots
        resources = [None] * len(self._slots)  # It keeps this room, however few it holds.
        _empty(resources)
        self._launch = make_launch(kernel, None, None, blank(packer._size), resources)

    cdef inline bint launched(self, Call call, PyObject** values, Py_ssize_t count) except -1:
        if OBSERVERS:
            return False
        cdef Stream stream = resolve(call._stream)
        cdef Shape shape = call._shape
        cdef Placed placed = self._kernel._latest
        if self._is_busy or placed is None or placed.device is not stream.device:
            return False
        if stream.capture is not None or count != PyList_GET_SIZE(self._slots):
            return False
        self._is_busy = True  # Other threads run during the submission.
        try:
            if not self._pack(values, placed):
                return False
            if self._glancer is not None:
                stream = self._home(stream, call._stream is None)
            if placed is not self._placed or shape is not self._launch.shape:
                placed.check(shape)
                self._placed = placed
                self._launch.function, self._launch.shape = placed.function, shape
            return stream is not None and stream.try_submit(self._launch)
        finally:
            _empty(self._launch.resources)
            self._is_busy = False

    cdef inline bint _pack(self, PyObject** values, Placed placed) except -1:
        cdef char* packed = PyBytes_AS_STRING(self._launch.arguments)
        cdef size_t address
        cdef Py_ssize_t position
        cdef Slot slot
        self._glancer = None
        for position in range(PyList_GET_SIZE(self._slots)):
            slot, value = <Slot>PyList_GET_ITEM(self._slots, position), <object>values[position]
            if not slot.is_pointer:
                if not store_number(packed + slot.offset, slot.code, value):
                    return False
                continue
            if type(value) is Array:
                address = self._own_address(<Array>value, slot, placed)
            else:
                address = self._foreign_address(value, slot, placed)
            if not address:
                return False
            memcpy(packed + slot.offset, &address, sizeof(address))
        return True

    cdef inline size_t _own_address(self, Array array, Slot slot, Placed placed) except? 0:
        cdef Buffer buffer = array.buffer
        cdef Resource resource
        if buffer is None or buffer._device is not placed.device or buffer._lease is None:
            return 0
        resource = buffer._lease
        if buffer._lease.used_through is not None:
            resource = buffer._lease.used_through
        if array.read_only or array._element is not slot.element or resource.partners is not None:
            return 0
        _append(self._launch.resources, resource)
        return array.address

    cdef size_t _foreign_address(self, value, Slot slot, Placed placed) except? 0:
        cdef Glancer glancer = glancer_for(value) if placed.gpu >= 0 else None
        if glancer is None or (self._glancer is not None and glancer.kind is not self._glancer.kind):
            return 0
        self._glancer = glancer
        return glancer.address(value, slot.element, placed.gpu)

    cdef Stream _home(self, Stream stream, bint is_implied):
        """The stream of the arrays' library, if the launch belongs there."""
        cdef Library partner = self._partner
        if type(partner) is not self._glancer.kind or partner._device is not stream.device:
            partner = self._partner = library(self._glancer.kind, stream.device)
        theirs = partner.stream()
        return theirs if theirs is stream or (is_implied and stream.is_null) else None


cdef inline void _append(list items, item) noexcept:
    Py_INCREF(item)
    PyList_SET_ITEM(items, PyList_GET_SIZE(items), item)
    Py_SET_SIZE(items, PyList_GET_SIZE(items) + 1)


cdef inline void _empty(list items) noexcept:
    cdef Py_ssize_t size = PyList_GET_SIZE(items)
    while size:
        size -= 1
        last = PyList_GET_ITEM(items, size)
        Py_SET_SIZE(items, size)
        Py_XDECREF(last)
