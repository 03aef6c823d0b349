# cython: overflowcheck=True
"""The memory that a call reads or writes. It is checked once, and seen as NumPy arrays later."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, product
from typing import Any

import numpy as np

from anyhip.base.errors import InvalidValueError
from anyhip.base.library_call import Touch
from anyhip.capi.bridge import raw
from anyhip.libraries.element_types import Array, Type, narrow_into, widened
from anyhip.memory.pool.pool import Arena
from anyhip.runtime.hooks import HOOKS
from anyhip.runtime.observers import OBSERVERS
from anyhip.space import addresses
from anyhip.space.addresses import GRANULARITY


class Operand:
    """A strided array in a device's memory. Its first axis is the batch. Strides count elements."""

    def __init__(
        self,
        name: str,
        address: int,
        element: Type,
        shape: tuple[int, ...],
        strides: tuple[int, ...],
        writes: bool,
    ) -> None:
        self.name, self.address, self.element, self.writes = name, address, element, writes
        self.shape, self.strides = shape, strides
        self.itemsize = element.itemsize
        self.is_reversed = False  # Whether arrays show the last axis backwards.
        self._array: Array | None = None
        try:
            self._measure()
        except OverflowError:
            raise InvalidValueError(f"{name} is larger than any memory") from None

    def _measure(self) -> None:
        below, above = 0, 1
        for index in range(len(self.shape)):
            length, stride = self.shape[index], self.strides[index]
            if length < 0:
                raise InvalidValueError(f"{self.name} has a negative size")
            if length == 0 or above == 0:
                below = above = 0
            elif stride < 0:
                below -= (length - 1) * stride
            else:
                above += (length - 1) * stride
        self.below = below * self.itemsize  # The bytes that it spans before `address`.
        self.size = (below + above) * self.itemsize

    def check(self) -> None:
        if self.size:
            require_memory(self.name, self.address - self.below, self.size)

    def array(self) -> Array:
        """All of the batch. Only the work that runs on a CPU device may ask."""
        if self._array is None or HOOKS.device_address is not None:
            self._array = self._array_at(self.address, 0)
        return self._array

    def items(self) -> list[Array]:
        """Each member of the batch."""
        return list(self.array())

    def value(self) -> Any:
        """A scalar's, in a type that BLAS has."""
        return widened(self.array())[0, 0]

    def is_known_zero(self) -> bool:
        """Whether a scalar is 0, as far as the call can tell before it runs."""
        return False

    def assign(self, values: Any) -> None:
        """Store results, rounded to the operand's type."""
        narrow_into(self.array(), values)

    def fortran_argument(self, item: int) -> Any:
        """What a `FortranCall` takes for the batch from `item` on."""
        step = self.strides[0] * self.itemsize
        return reach(self.address) + item * step, step

    def _array_at(self, address: int, axis: int) -> Array:
        shape = self.shape[axis:]
        if not self.size:
            return np.empty(shape, self.element)
        memory = raw.view(reach(address - self.below), self.size)
        strides = [stride * self.itemsize for stride in self.strides[axis:]]
        array = np.ndarray(shape, self.element, memory, self.below, strides)
        return array[..., ::-1] if self.is_reversed else array

    def touches(self) -> Iterator[Touch]:
        return self._touches_at(self.address)

    def _touches_at(self, address: int) -> Iterator[Touch]:
        if not self.size:
            return
        steps = [abs(stride) * self.itemsize for stride in self.strides]
        axes = sorted(
            each for each in zip(steps, self.shape, strict=True) if each[0] and each[1] > 1
        )
        width = self.itemsize
        while axes and axes[0][0] <= width:
            step, length = axes.pop(0)
            width += step * (length - 1)
        row, height = axes.pop(0) if axes else (0, 1)
        # A touch's slices do not interleave, so axes that do are spelled out.
        fits = axes and axes[0][0] >= row * (height - 1) + width
        layer, depth = axes.pop(0) if fits else (0, 1)
        for offsets in product(*[range(0, step * length, step) for step, length in axes]):
            start = address - self.below + sum(offsets)
            yield Touch(self.writes, start, width, height, depth, row, layer)


class LateOperand(Operand):
    """One that only the running work knows, since its size is in the device's memory."""

    def check(self) -> None:
        if self.size:
            require_memory_late(self.name, self.address - self.below, self.size)


class ScatteredOperand(Operand):
    """A batch whose members' addresses are an array in the device's memory."""

    def __init__(
        self,
        name: str,
        address: int,
        element: Type,
        shape: tuple[int, ...],
        strides: tuple[int, ...],
        writes: bool,
    ) -> None:
        Operand.__init__(self, name, address, element, shape, (0, *strides[1:]), writes)
        self.seen: list[int] = []  # The addresses, as of the latest run.

    def check(self) -> None:
        if self.size:
            require_memory(f"the pointers of {self.name}", self.address, 8 * self.shape[0])

    def read_addresses(self) -> None:
        found = [0] * self.shape[0]
        if self.size:
            found = raw.numbers(reach(self.address), self.shape[0])
            for address in found:
                require_memory_late(f"a member of {self.name}", address - self.below, self.size)
        self.seen = found

    def items(self) -> list[Array]:
        return [self._array_at(address, 1) for address in self.seen]

    def array(self) -> Array:
        """A copy."""
        return np.stack(self.items()) if self.seen else np.empty(self.shape, self.element)

    def assign(self, values: Any) -> None:
        for target, each in zip(self.items(), values, strict=True):
            narrow_into(target, each)

    def fortran_argument(self, item: int) -> Any:
        return reach(self.seen[item]), 0

    def touches(self) -> Iterator[Touch]:
        if self.size:
            yield Touch(False, self.address, 8 * self.shape[0])
        for address in self.seen:
            yield from self._touches_at(address)


class AnywhereOperand(Operand):
    """It may be in pageable memory, so the call waits."""

    def check(self) -> None:
        if not self.address or addresses.find(self.address) is not None:
            Operand.check(self)

    def touches(self) -> Iterator[Touch]:
        return iter(()) if addresses.find(self.address) is None else Operand.touches(self)


class HostOperand(Operand):
    """In the host's memory. An input is read at the call, and the call waits for an output."""

    def check(self) -> None:
        if self.size and not self.address:
            raise InvalidValueError(f"{self.name} is null")
        allocation = addresses.find(self.address)
        if allocation is not None and allocation.kind.on_device:
            raise InvalidValueError(f"{self.name} must be host memory, not {allocation!r}")
        self.copy = b"" if self.writes else raw.read(self.address, self.size)

    def is_known_zero(self) -> bool:
        return not self.copy.strip(b"\0") or (self.copy[-1] == 0x80 and not self.value())

    def array(self) -> Array:
        if self.writes:
            return Operand.array(self)
        return np.frombuffer(self.copy, self.element).reshape(self.shape)

    def fortran_argument(self, item: int) -> Any:
        return Operand.fortran_argument(self, item) if self.writes else self.copy

    def touches(self) -> Iterator[Touch]:
        return iter(())


def require_memory(name: str, address: int, size: int) -> None:
    allocation = addresses.find(address)
    if allocation is None:
        for observer in OBSERVERS:
            observer.refused(address, size)
        raise InvalidValueError(f"{name} is {address:#x}, which is no memory that a device can use")
    if size > allocation.extent(address):
        raise InvalidValueError(
            f"the {size} bytes of {name} at {address:#x} overrun {allocation!r}"
        )


def require_memory_late(name: str, address: int, size: int) -> None:
    """For work that is running. A pool's blocks may be ahead of its stream: the program may have
    freed this one in the stream's order, and been given its addresses again."""
    block, arena = addresses.find(address), addresses.covering(address)
    if block is not None and size <= block.extent(address):
        return
    last, in_pool = address + size - 1, isinstance(arena, Arena) and size <= arena.extent(address)
    places = chain(range(address, last, GRANULARITY), [last])
    if not (in_pool and all(raw.read_mapped(reach(place), 1) for place in places)):
        require_memory(name, address, size)


def reach(address: int) -> int:
    """Where a CPU device's own code finds the program's memory."""
    translate = HOOKS.device_address
    return address if translate is None else translate(address)
