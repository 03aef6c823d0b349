"""The usual PyTorch and CuPy arrays, read several times faster than foreign.py describes them."""

from cpython.exc cimport PyErr_Clear
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_IsValid
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t, uint32_t

from anyhip.api.interop.dlpack cimport TensorLayout

import sys

from anyhip.api.interop import elements
from anyhip.api.interop.libraries import CuPy, Torch

# DLPack's table of C functions, as far as we use it.
cdef struct Exchange:
    uint32_t major, minor
    void* unused[4]
    int (*describe)(PyObject*, TensorLayout*) noexcept

cdef int CUDA = elements.CUDA, HOST = elements.HOST
cdef dict _readers = {}
cdef object element_of = elements.element_of


cdef class FastReader:
    cpdef size_t address(self, value, str element, int gpu) except? 0:
        raise NotImplementedError


cdef class _TorchFastReader(FastReader):
    cdef Exchange* exchange
    # Complex types are left out: their tensors may be conjugate views, which DLPack does not say.
    cdef dict elements

    cpdef size_t address(self, value, str element, int gpu) except? 0:
        cdef TensorLayout layout
        cdef int64_t step = 1
        cdef int axis
        if self.exchange.describe(<PyObject*>value, &layout):
            PyErr_Clear()
            return 0
        if layout.device_type != (HOST if gpu < 0 else CUDA) or layout.device_id != max(gpu, 0):
            return 0
        if layout.lanes != 1 or self.elements.get(layout.code << 4 | layout.bits >> 3) is not element:
            return 0
        for axis in reversed(range(layout.ndim if layout.strides else 0)):
            if layout.shape[axis] != 1 and layout.strides[axis] != step:
                return 0
            step *= layout.shape[axis]
        cdef size_t address = <size_t>layout.data + layout.byte_offset
        if layout.data is NULL or address & ((layout.bits >> 3) - 1) or value.is_neg():
            return 0
        return address


cdef class _CuPyFastReader(FastReader):
    cdef object dtype, element  # Of the last array that was read.
    cdef size_t alignment

    cpdef size_t address(self, value, str element, int gpu) except? 0:
        dtype, data = value.dtype, value.data
        if dtype is not self.dtype:
            self.element, self.alignment, self.dtype = element_of(dtype), dtype.alignment, dtype
        if self.element is not element or <int>data.device_id != gpu or not value._c_contiguous:
            return 0
        cdef size_t address = data.ptr
        return 0 if address & (self.alignment - 1) else address


cpdef FastReader fast_reader_for(value):
    found = _readers.get(type(value))
    if found is None:
        found = _new_reader(type(value))
        if found is not None:
            _readers[type(value)] = found
    return found


cdef FastReader _new_reader(kind):
    cdef FastReader reader = None
    torch = sys.modules.get("torch")
    if issubclass(kind, getattr(torch, "Tensor", ())):
        reader = _torch_reader(getattr(kind, "__dlpack_c_exchange_api__", None))
    elif kind is getattr(sys.modules.get("cupy"), "ndarray", None) and hasattr(kind, "_c_contiguous"):
        reader = _CuPyFastReader()
        reader.kind = CuPy
    return reader


cdef FastReader _torch_reader(capsule):
    cdef _TorchFastReader reader = _TorchFastReader()
    if not PyCapsule_IsValid(capsule, b"dlpack_exchange_api"):
        return None
    reader.kind = Torch
    reader.exchange = <Exchange*>PyCapsule_GetPointer(capsule, b"dlpack_exchange_api")
    reader.elements = {}
    for name, (code, bits) in elements.KINDS.items():
        if not name.startswith("complex"):
            reader.elements[code << 4 | bits >> 3] = elements.element_named(name)
    return reader if reader.exchange.major == 1 and reader.exchange.describe else None
