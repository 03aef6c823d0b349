"""Pinned host memory. One registration or allocation serves every GPU."""

from __future__ import annotations

import ctypes
import mmap
from dataclasses import dataclass

from cuda.bindings import driver as cu

from anyhip.backend.cuda.gpu import Gpu, one_in_use
from anyhip.base.errors import InvalidValueError, OutOfMemoryError
from anyhip.base.lock import Lock

_REGISTER = cu.CU_MEMHOSTREGISTER_PORTABLE | cu.CU_MEMHOSTREGISTER_DEVICEMAP
_ALLOCATE = cu.CU_MEMHOSTALLOC_PORTABLE | cu.CU_MEMHOSTALLOC_DEVICEMAP


@dataclass(slots=True)
class _Registration:
    gpu: Gpu  # In whose context it was made.
    size: int
    pins: int = 0


_lock = Lock()  # Guards `_registered`.
_registered: dict[int, _Registration] = {}
_allocated: dict[int, tuple[Gpu, int]] = {}  # With the address that the driver gave.


def pin(gpu: Gpu, address: int, size: int) -> None:
    if address in _allocated:
        return
    with _lock:
        if address not in _registered:
            gpu = one_in_use(gpu)
            try:
                gpu.call(cu.cuMemHostRegister, address, size, _REGISTER)
            except InvalidValueError:
                flags = _REGISTER | cu.CU_MEMHOSTREGISTER_READ_ONLY
                gpu.call(cu.cuMemHostRegister, address, size, flags)
            _registered[address] = _Registration(gpu, size)
        _registered[address].pins += 1


def unpin(address: int) -> None:
    if address in _allocated:
        return
    with _lock:
        registration = _registered[address]
        if registration.pins > 1:
            registration.pins -= 1
        else:
            registration.gpu.dispose(cu.cuMemHostUnregister, address)
            del _registered[address]


def device_address(gpu: Gpu, address: int) -> int:
    if not gpu.uses_host_addresses:
        # Asked about device memory, the driver succeeds and gives a wrong address.
        for start, registration in list(_registered.items()):
            if start <= address < start + registration.size:
                return int(gpu.call(cu.cuMemHostGetDevicePointer, start, 0)) + address - start
    return address


class DriverPages:
    """Pages that the driver allocates. Unlike registered ones, they always have one address."""

    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu

    def map_pages(self, size: int) -> int:
        gpu = one_in_use(self._gpu)
        try:  # The driver promises neither a whole page nor zeros.
            start = int(gpu.call(cu.cuMemHostAlloc, size + mmap.PAGESIZE, _ALLOCATE))
        except OutOfMemoryError:
            return 0
        address = start + -start % mmap.PAGESIZE
        ctypes.memset(address, 0, size)
        _allocated[address] = gpu, start
        return address

    def unmap_pages(self, address: int, size: int) -> None:
        gpu, start = _allocated.pop(address)
        gpu.dispose(cu.cuMemFreeHost, start)
