"""Has SciPy put a result into memory of ours, which its transforms have no parameter for."""

from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from libc.stdint cimport uint8_t
from libc.stdlib cimport calloc, free, malloc, realloc

from numpy._core import _multiarray_umath

cdef const char* _CAPSULE_NAME = "mem_handler"

cdef struct Handler:
    # NumPy's `PyDataMem_Handler`.
    char[127] name
    uint8_t version
    Handler* context
    void* (*allocate)(Handler*, size_t) noexcept nogil
    void* (*allocate_zeros)(Handler*, size_t, size_t) noexcept nogil
    void* (*reallocate)(Handler*, void*, size_t) noexcept nogil
    void (*release)(Handler*, void*, size_t) noexcept nogil
    # The memory that it lends.
    void* address
    size_t size
    bint is_lent

# `PyDataMem_SetHandler`, by its fixed place in NumPy's C API. It acts on this thread alone.
ctypedef object (*SetHandler)(object)
cdef void** _API = <void**>PyCapsule_GetPointer(_multiarray_umath._ARRAY_API, NULL)
cdef SetHandler _set_handler = <SetHandler>_API[304]


cdef void* _allocate(Handler* handler, size_t size) noexcept nogil:
    if handler.is_lent or size != handler.size:
        return malloc(size)
    handler.is_lent = True
    return handler.address


cdef void* _allocate_zeros(Handler* handler, size_t count, size_t size) noexcept nogil:
    return calloc(count, size)


cdef void* _reallocate(Handler* handler, void* address, size_t size) noexcept nogil:
    return NULL if address == handler.address else realloc(address, size)


cdef void _release(Handler* handler, void* address, size_t size) noexcept nogil:
    if address != handler.address:
        free(address)


cdef void _destroy(object capsule) noexcept:
    free(PyCapsule_GetPointer(capsule, _CAPSULE_NAME))


def call_into(target, function, *arguments):
    cdef size_t address = target.ctypes.data, size = target.nbytes
    cdef Handler* handler = <Handler*>calloc(1, sizeof(Handler))
    if handler == NULL:
        raise MemoryError
    capsule = PyCapsule_New(handler, _CAPSULE_NAME, _destroy)  # Each array made here keeps it.
    handler.version, handler.context = 1, handler
    handler.allocate, handler.allocate_zeros = _allocate, _allocate_zeros
    handler.reallocate, handler.release = _reallocate, _release
    handler.address, handler.size = <void*>address, size
    before = _set_handler(capsule)
    try:
        return function(*arguments)
    finally:
        _set_handler(before)
