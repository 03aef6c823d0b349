# cython: binding=False, always_allow_keywords=False, embedsignature=True
"""Buffers. They are Cython because only that keeps them from the allocator and the cycle collector,
which otherwise cost as much as the pool does."""

cimport cython
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.number cimport PyIndex_Check
from cpython.ref cimport PyObject
from libc.limits cimport LLONG_MAX

from anyhip.runtime.finalizers cimport defer, drain

from anyhip.base.errors import ArgumentError, InvalidValueError
from anyhip.api.devices import Device

cdef extern from "Python.h":
    Py_ssize_t Py_REFCNT(PyObject*)

cdef Buffer _spent = None  # The last one freed. It is used again if nothing else refers to it.


@cython.final
cdef class Lease(Resource):
    """Frees its allocation once nothing refers to it: no buffer, and no graph."""

    def __del__(self):
        if self.allocation is not None:
            defer(self)

    def __call__(self):
        allocation, self.allocation = self.allocation, None
        if allocation is not None:
            allocation.drop(self.stream, self if self.used_through is None else self.used_through)


cdef Lease _lease(Allocation allocation, Stream stream):
    cdef Lease lease = Lease.__new__(Lease)
    lease.stream = stream
    if allocation is not None:
        lease.used_through = allocation.resource()  # What commands touch, if it is not the lease.
    return lease


@cython.final
@cython.no_gc
@cython.freelist(16)
cdef class Buffer:
    """Bytes of device memory, from `Pool.allocate`.

    Freeing or dropping it gives the memory back after its last use on every stream, and after the
    last graph that uses it has gone.
    """

    # Until a command needs the lease there is none, and the buffer frees the allocation itself.

    def __init__(self):
        raise ArgumentError("a Buffer comes from Pool.allocate")

    def __dealloc__(self):
        if self._allocation is None or self._lease is not None:
            return
        if not self._allocation.try_drop(self._stream):
            self._start_lease()  # It ends with the buffer, and defers the free.

    def __repr__(self):
        state = "freed" if self._freed else f"at {self.address:#x}"
        return f"<Buffer of {self.size} bytes on device {self._device.ordinal}, {state}>"

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        if not self._freed:
            self.free()

    @property
    def device(self):
        return Device(self._device.ordinal)

    @property
    def resource(self):
        """What a command that uses the buffer must touch."""
        return self.require_resource()

    cdef Lease _start_lease(self):
        lease = _lease(self._allocation, self._stream)  # This may let another thread in.
        if self._freed:
            raise InvalidValueError(f"a buffer of {self.size} bytes was used after its free")
        if self._lease is None:
            lease.allocation = self._allocation
            self._lease = lease
        return self._lease

    cpdef bint usable_on(self, device) except -1:
        """Whether kernels of one of the runtime's devices may use it."""
        return device is self._device or self._allocation is None or self._allocation.access(device)

    def free(self):
        """Give the memory back, without waiting."""
        global _spent
        if self._freed:
            raise InvalidValueError(f"a buffer of {self.size} bytes was freed twice")
        self._freed = True
        allocation, self._allocation = self._allocation, None
        if self._lease is not None:
            self._lease = None
            drain()
        elif allocation is not None and not allocation.try_drop(self._stream):
            drain()
            allocation.drop(self._stream, allocation.resource())
        _spent = self


cpdef Buffer buffer_over(Allocation allocation, Stream stream):
    global _spent
    cdef Buffer buffer
    if _spent is not None and Py_REFCNT(<PyObject*>_spent) == 1 and _spent._stream is stream:
        buffer, _spent = _spent, None
        buffer._freed = False
    else:
        buffer = Buffer.__new__(Buffer)
        buffer._stream = stream
    buffer._device = allocation.device
    buffer._allocation = allocation
    buffer.address = allocation.address
    buffer.size = allocation.size
    return buffer


cpdef Buffer empty_buffer(device, Stream stream):
    cdef Buffer buffer = Buffer.__new__(Buffer)
    buffer._stream = stream
    buffer._device = device
    return buffer


cpdef size_t byte_count(str name, value) except? 0:
    cdef int overflow = 0
    cdef long long size
    if not (type(value) is int or PyIndex_Check(value)):
        raise ArgumentError(f"{name} is a number of bytes, not {value!r}")
    size = PyLong_AsLongLongAndOverflow(value, &overflow)
    if overflow > 0:
        return LLONG_MAX
    if size < 0:
        raise InvalidValueError(f"{name} cannot be negative, but is {value}")
    return size
