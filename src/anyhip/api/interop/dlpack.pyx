"""The C side of DLPack 1.3 and of the buffer protocol."""

cimport cython
from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.pycapsule cimport (
    PyCapsule_GetPointer, PyCapsule_IsValid, PyCapsule_New, PyCapsule_SetName,
)
from cpython.ref cimport Py_DECREF, Py_INCREF, PyObject
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free

cdef extern from "Python.h":
    bint Py_IsInitialized() nogil
    bint _is_valid "PyCapsule_IsValid"(PyObject*, const char*)
    void* _pointer "PyCapsule_GetPointer"(PyObject*, const char*)

cdef extern from *:
    """
    /* Cython puts None in view->obj first. The view then belongs to `host`, which keeps us. */
    static int anyhip_hand_over(PyObject* host, Py_buffer* view, int flags) {
        Py_CLEAR(view->obj);
        return PyObject_GetBuffer(host, view, flags);
    }
    """
    int _hand_over "anyhip_hand_over"(object, Py_buffer*, int) except -1

cdef struct Plain:
    TensorLayout layout
    void* context
    void (*deleter)(Plain*) noexcept nogil

cdef struct Versioned:
    uint32_t major, minor
    void* context
    void (*deleter)(Versioned*) noexcept nogil
    uint64_t flags
    TensorLayout layout

cdef uint64_t READ_ONLY = 1, COPIED = 2


cdef void _release(void* block, void* owner) noexcept nogil:
    free(block)
    if Py_IsInitialized():  # A consumer may outlive Python; then the owner leaks.
        with gil:
            Py_DECREF(<object>owner)

cdef void _delete_plain(Plain* tensor) noexcept nogil:
    _release(tensor, tensor.context)

cdef void _delete_versioned(Versioned* tensor) noexcept nogil:
    _release(tensor, tensor.context)

cdef void _delete_unused(PyObject* capsule) noexcept:
    # A consumer renames the capsule when it takes over the deletion.
    if _is_valid(capsule, b"dltensor"):
        _delete_plain(<Plain*>_pointer(capsule, b"dltensor"))
    elif _is_valid(capsule, b"dltensor_versioned"):
        _delete_versioned(<Versioned*>_pointer(capsule, b"dltensor_versioned"))

ctypedef void (*Destructor)(object) noexcept


def give(
    owner, size_t address, device, kind, shape, bint versioned, bint read_only, bint copied
):
    cdef TensorLayout layout
    cdef int64_t stride = 1
    layout.data, layout.byte_offset = <void*>address, 0
    layout.device_type, layout.device_id = device
    layout.code, layout.bits = kind
    layout.lanes, layout.ndim = 1, len(shape)
    cdef char* block = <char*>calloc(1, sizeof(Versioned) + 2 * layout.ndim * sizeof(int64_t))
    if block is NULL:
        raise MemoryError
    layout.shape = <int64_t*>(block + sizeof(Versioned))
    layout.strides = layout.shape + layout.ndim
    for axis in reversed(range(layout.ndim)):
        layout.shape[axis], layout.strides[axis] = shape[axis], stride
        stride *= layout.shape[axis]
    Py_INCREF(owner)
    if not versioned:
        (<Plain*>block)[0] = Plain(layout, <void*>owner, _delete_plain)
        return PyCapsule_New(block, b"dltensor", <Destructor>_delete_unused)
    flags = READ_ONLY * read_only | COPIED * copied
    (<Versioned*>block)[0] = Versioned(1, 3, <void*>owner, _delete_versioned, flags, layout)
    return PyCapsule_New(block, b"dltensor_versioned", <Destructor>_delete_unused)


@cython.final
cdef class Tensor:
    cdef Plain* plain
    cdef Versioned* versioned
    cdef readonly size_t address
    cdef readonly tuple device, kind, shape, strides
    cdef readonly bint read_only
    cdef public bint copied

    def __cinit__(self, capsule):
        cdef TensorLayout* layout
        cdef Versioned* versioned
        if PyCapsule_IsValid(capsule, b"dltensor_versioned"):
            versioned = <Versioned*>PyCapsule_GetPointer(capsule, b"dltensor_versioned")
            if versioned.major != 1:
                raise BufferError(f"anyhip reads DLPack 1, not DLPack {versioned.major}")
            PyCapsule_SetName(capsule, b"used_dltensor_versioned")
            self.versioned, layout = versioned, &versioned.layout
            self.read_only = versioned.flags & READ_ONLY
            self.copied = versioned.flags & COPIED
        elif PyCapsule_IsValid(capsule, b"dltensor"):
            self.plain = <Plain*>PyCapsule_GetPointer(capsule, b"dltensor")
            PyCapsule_SetName(capsule, b"used_dltensor")
            layout = &self.plain.layout
        else:
            raise BufferError(f"{capsule!r} is not an unused DLPack capsule")
        self.address = <size_t>layout.data + layout.byte_offset
        self.device = layout.device_type, layout.device_id
        self.kind = layout.code, layout.bits if layout.lanes == 1 else 0
        self.shape = tuple([layout.shape[axis] for axis in range(layout.ndim)])
        if layout.strides is not NULL:
            self.strides = tuple([layout.strides[axis] for axis in range(layout.ndim)])

    def __dealloc__(self):
        if self.plain is not NULL and self.plain.deleter is not NULL:
            self.plain.deleter(self.plain)
        if self.versioned is not NULL and self.versioned.deleter is not NULL:
            self.versioned.deleter(self.versioned)


cdef class Viewable:
    def __getbuffer__(self, Py_buffer* view, int flags):
        _hand_over(self._host_view(), view, flags)


cpdef size_t host_address(array) except? 0:
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    PyBuffer_Release(&view)
    return <size_t>view.buf
