"""Other libraries' arrays, read without a copy."""

from __future__ import annotations

import sys
from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from anyhip.api.interop import elements
from anyhip.api.interop.dlpack import Tensor, host_address
from anyhip.api.interop.elements import element_named, element_of
from anyhip.api.interop.libraries import ON_HOST, CuPy, Fixed, Torch, library
from anyhip.base.clock import Resource
from anyhip.base.errors import ArgumentError, InvalidValueError
from anyhip.runtime import current, finalizers, process
from anyhip.runtime.device import Device
from anyhip.runtime.foreign_streams import LEGACY
from anyhip.space.allocation import Allocation, Kind

IN_HOST = -1  # In place of a GPU's ordinal.
ON_ANY_GPU = -2

_torch_elements: dict[object, str] = {}


class Foreign(Resource):
    """Memory of another library. `foreign_users` is None if the device cannot use it."""

    owner: Any  # Has `shape`, and keeps the memory alive.
    dtype: Any  # A NumPy dtype, or what prints as one's name.
    address: int
    element: str
    gpu: int
    contiguous: bool  # In C order, aligned, and holding the very values that the array has.
    read_only: bool
    must_hold: bool  # Its library might reuse the memory under our work, if it were dropped.

    def is_copy(self) -> bool:
        """Whether its library gave only a snapshot. Such a one is also `read_only`."""
        return type(self.owner) is Tensor and self.owner.copied

    def host_bytes(self) -> tuple[int, int] | None:
        if self.gpu != IN_HOST:
            return None
        itemsize = getattr(self.dtype, "itemsize", None) or elements.KINDS[self.dtype][1] // 8
        return self.address, prod(self.owner.shape) * itemsize

    def place(self) -> str:
        return "in host memory" if self.gpu == IN_HOST else f"on GPU {max(self.gpu, 0)}"


def _foreign(owner: Any, dtype: Any, element: str, address: int, gpu: int) -> Foreign:
    foreign = Foreign.__new__(Foreign)
    foreign.owner, foreign.dtype, foreign.element = owner, dtype, element
    foreign.address, foreign.gpu = address, gpu
    return foreign


def _is_on(device: Device, gpu: int) -> bool:
    kind, ordinal = device.properties.dlpack_device
    if gpu == IN_HOST:
        return kind == elements.HOST
    return kind == elements.CUDA and gpu in (ordinal, ON_ANY_GPU)


def _from_numpy(array: Any, device: Device) -> Foreign:
    foreign = _foreign(array, array.dtype, element_of(array.dtype), host_address(array), IN_HOST)
    foreign.contiguous = array.flags.c_contiguous and array.flags.aligned
    foreign.read_only = not array.flags.writeable
    if _is_on(device, IN_HOST):
        foreign.foreign_users = ON_HOST
    return foreign


def _from_torch(tensor: Any, device: Device) -> Foreign:
    dtype = tensor.dtype
    element = _torch_elements.get(dtype)
    if element is None:
        element = _torch_elements[dtype] = element_named(str(dtype).removeprefix("torch."))
    is_cuda = tensor.is_cuda
    try:
        address, contiguous = tensor.data_ptr(), tensor.is_contiguous()
    except RuntimeError:  # Sparse, or without storage.
        address, contiguous = 0, False
    if not (is_cuda or tensor.is_cpu):
        raise ArgumentError(f"a tensor on {tensor.device} is on no device of anyhip's")
    foreign = _foreign(tensor, dtype, element, address, tensor.get_device() if is_cuda else IN_HOST)
    # A conjugate or negative view holds other values than its memory does.
    is_lazy = tensor.is_conj() or tensor.is_neg()
    is_aligned = _is_aligned(address, tensor.element_size(), dtype.is_complex)
    foreign.contiguous = contiguous and is_aligned and not is_lazy
    if _is_on(device, foreign.gpu):
        foreign.foreign_users = library(Torch, device).alone if is_cuda else ON_HOST
    return foreign


def _from_cupy(array: Any, device: Device) -> Foreign:
    data = array.data
    foreign = _foreign(array, array.dtype, element_of(array.dtype), data.ptr, data.device_id)
    foreign.contiguous = array.flags.c_contiguous and data.ptr % array.dtype.alignment == 0
    if _is_on(device, foreign.gpu):
        foreign.foreign_users = library(CuPy, device).alone
    return foreign


def _export(value: Any, stream: int | None) -> Tensor:
    """The array's own memory if its library can give that, and otherwise a copy."""
    options = {"stream": stream, "max_version": (1, 3)}
    try:
        return Tensor(value.__dlpack__(**options, copy=False))
    except (BufferError, ValueError):  # The standard has named each of these.
        tensor = Tensor(value.__dlpack__(**options))
        tensor.copied = True
        return tensor
    except TypeError:  # It predates `copy`, and perhaps versions.
        try:
            return Tensor(value.__dlpack__(**options))
        except TypeError:
            return Tensor(value.__dlpack__(stream=stream))


def _from_dlpack(value: Any, device: Device) -> Foreign:
    place, ordinal = value.__dlpack_device__()
    if place not in (elements.HOST, elements.CUDA, elements.PINNED, elements.MANAGED):
        raise ArgumentError(f"DLPack device type {int(place)} is no device of anyhip's")
    gpu = IN_HOST if place in (elements.HOST, elements.PINNED) else ordinal
    stream = None if gpu == IN_HOST else LEGACY
    tensor = _export(value, stream)
    name = elements.NAMES.get(tensor.kind)
    if name is None:
        raise ArgumentError(f"DLPack element type {tensor.kind} is not one that kernels take")
    foreign = _foreign(tensor, name, element_named(name), tensor.address, gpu)
    is_aligned = _is_aligned(tensor.address, tensor.kind[1] // 8, name.startswith("complex"))
    foreign.contiguous = is_aligned and _is_c_order(tensor.shape, tensor.strides, 1)
    # JAX's arrays are immutable, though its capsules do not say so.
    is_immutable = type(value).__module__.startswith("jax")
    foreign.read_only = tensor.read_only or tensor.copied or is_immutable
    foreign.must_hold = True
    if _is_on(device, gpu):
        foreign.foreign_users = ON_HOST if gpu == IN_HOST else [Fixed(device, LEGACY, None)]
    return foreign


class _Described:
    """Holds an object that has only `__cuda_array_interface__`."""

    def __init__(self, value: object, shape: tuple[int, ...]) -> None:
        self.value, self.shape = value, shape


def _from_interface(value: Any, device: Device) -> Foreign:
    interface = value.__cuda_array_interface__
    dtype, shape = np.dtype(interface["typestr"]), tuple(interface["shape"])
    address, read_only = interface["data"]
    foreign = _foreign(_Described(value, shape), dtype, element_of(dtype), address, ON_ANY_GPU)
    in_order = _is_c_order(shape, interface.get("strides"), dtype.itemsize)
    is_aligned = address % dtype.alignment == 0
    foreign.contiguous = is_aligned and in_order and interface.get("mask") is None
    foreign.read_only, foreign.must_hold = read_only, True
    if _is_on(device, ON_ANY_GPU):
        foreign.foreign_users = [Fixed(device, interface.get("stream") or LEGACY, value)]
    return foreign


def _is_aligned(address: int, size: int, is_complex: bool) -> bool:
    return address % max(size // 2 if is_complex else size, 1) == 0


def _is_c_order(shape: tuple[int, ...], strides: tuple[int, ...] | None, step: int) -> bool:
    if strides is None or 0 in shape:
        return True
    for extent, stride in zip(reversed(shape), reversed(strides), strict=True):
        if extent != 1 and stride != step:
            return False
        step *= extent
    return True


Reader = Callable[[Any, Device], Foreign]
_readers: dict[type, Reader] = {np.ndarray: _from_numpy}


def borrow(value: object, device: Device) -> Foreign | None:
    """Describe another library's array for use on a device. None if the value is no array."""
    reader = _readers.get(type(value)) or _choose_reader(value)
    return None if reader is None else reader(value, device)


def _choose_reader(value: object) -> Reader | None:
    for module, name, reader in (
        ("numpy", "ndarray", _from_numpy),
        ("torch", "Tensor", _from_torch),
        ("cupy", "ndarray", _from_cupy),
    ):
        if isinstance(value, getattr(sys.modules.get(module), name, ())):
            _readers[type(value)] = reader
            return reader
    if hasattr(value, "__dlpack__"):
        return _from_dlpack
    return _from_interface if hasattr(value, "__cuda_array_interface__") else None


def home_of(value: object) -> tuple[Device, Foreign]:
    """The current device if it can use the array, else the first that can, and the array there."""
    for device in (current.enter().device, *process.devices()):
        foreign = borrow(value, device)
        if foreign is None:
            raise ArgumentError(f"a {type(value).__name__} is not an array of a known kind")
        if foreign.foreign_users is not None:
            return device, foreign
    assert foreign is not None
    raise InvalidValueError(
        f"no device can use memory {foreign.place()}: add one to ANYHIP_DEVICES, or copy it "
        "with anyhip.array"
    )


class Borrowed(Allocation):
    """Foreign memory under a `Buffer`. Its owner is let go after its last use."""

    def __init__(self, foreign: Foreign, size: int, device: Device) -> None:
        super().__init__(foreign.address, size, Kind.DEVICE, device)
        self._foreign = foreign

    def resource(self) -> Resource:
        return self._foreign

    def drop(self, stream: Any, resource: Resource | None) -> None:
        if self._foreign.must_hold:
            finalizers.after(self._foreign.uses(), self.resource)
