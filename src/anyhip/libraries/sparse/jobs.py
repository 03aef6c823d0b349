"""The operands of one call, and the three ways in which it can run."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from anyhip.base.errors import InvalidValueError
from anyhip.capi.handlers.pools import hipFreeAsync, hipMallocAsync
from anyhip.libraries.call import Call
from anyhip.libraries.element_types import Array, Type, widened
from anyhip.libraries.operands import HostOperand, LateOperand, Operand
from anyhip.libraries.sparse.descriptors import Descriptor
from anyhip.libraries.sparse.layouts import Dense
from anyhip.libraries.staging import copy_now

if TYPE_CHECKING:
    from anyhip.libraries.nvidia import Nvidia

View = Callable[[], Array]  # Only a job's work may call it.
Work = Callable[[], object]
LEAST_BUFFER = 256  # Programs take a failure to allocate nothing for an error.


class Job:
    """Work may declare more operands, when their sizes are in the device's memory."""

    def __init__(self, call: Call) -> None:
        self.call, self.key = call, call.entry.function.key
        self._copies: dict[Operand, Array] | None = None  # While the host works for a GPU.
        self._kind = Operand  # Of those that are declared next.

    def array(
        self,
        name: str,
        address: int,
        element: Type,
        shape: tuple[int, ...],
        strides: tuple[int, ...],
        writes: bool = False,
    ) -> View:
        operand = self.call.operand(self._kind(name, address, element, shape, strides, writes))
        return partial(self._view, operand)

    def line(self, name: str, element: Type, length: int, writes: bool = False) -> View:
        """What a parameter points to."""
        return self.array(name, self.call.values[name], element, (length,), (1,), writes)

    def dense(self, name: str, layout: Dense, writes: bool = False) -> View:
        """A batch of matrices."""
        steps = (1, layout.ld) if layout.order == "ORDER_COL" else (layout.ld, 1)
        shape = layout.batch, layout.rows, layout.columns
        return self.array(name, layout.data, layout.element, shape, (layout.stride, *steps), writes)

    def scalar(self, name: str, element: Type, writes: bool = False) -> View:
        """One value, where the pointer mode says."""
        if self.call.handle.modes["PointerMode"] != "POINTER_MODE_HOST":
            return self.line(name, element, 1, writes)
        operand = HostOperand(name, self.call.values[name], element, (1,), (1,), writes)
        return self.call.operand(operand).array

    def factor(self, name: str, element: Type) -> Callable[[], Any]:
        view = self.scalar(name, element)
        return lambda: widened(view())[0]

    def _view(self, operand: Operand) -> Array:
        if self._copies is None or not operand.size:
            return operand.array()
        if operand not in self._copies:
            copy = self._copies[operand] = np.empty(operand.size, "u1")
            copy_now(copy.ctypes.data, operand.address, operand.size, self.call.target())
        steps = [stride * operand.itemsize for stride in operand.strides]
        return np.ndarray(operand.shape, operand.element, self._copies[operand], 0, steps)

    def run(self, work: Work, wait: bool = False, analyses: bool = False) -> None:
        """NVIDIA's library waits for the device in a call that `analyses`."""
        nvidia = self.call.nvidia()
        if nvidia is None or has_twin(self.call, nvidia):
            self._kind = LateOperand
            self.call.run(work, wait or (analyses and nvidia is not None))
        else:
            self.run_on_the_host(work)

    def run_as(self, key: str, work: Work, sizer: str = "", **arguments: object) -> None:
        """Run an older call, which on a GPU is NVIDIA's `key` with a buffer from the pool."""
        call, nvidia = self.call, self.call.nvidia()
        if nvidia is None:
            return self.run(work)
        call.values.update(arguments, nvidia_key=key)
        size, stream = ctypes.c_size_t(), call.target()
        if (sizer := sizer or f"{key}_bufferSize") in nvidia.functions:
            _ask(call, nvidia, sizer, size=ctypes.byref(size))
        call.values["buffer"] = buffer = hipMallocAsync(max(size.value, LEAST_BUFFER), stream)
        try:
            call.run(work)
        finally:
            hipFreeAsync(buffer, stream)

    def run_on_the_host(self, work: Work) -> None:
        """Do a GPU's call at once, on copies of its operands."""
        stream = self.call.target()
        if stream.capture is not None:
            stream.capture.refuse(self.call.entry.function.name)
        self._copies = {}
        with np.errstate(all="ignore"):
            work()
        for operand, copy in self._copies.items():
            if operand.writes:
                copy_now(operand.address, copy.ctypes.data, operand.size, stream)


def has_twin(call: Call, nvidia: Nvidia) -> bool:
    """Whether NVIDIA's library has the call, and the formats of its matrices."""
    formats = [each.layout.format for each in call.values.values() if type(each) is Descriptor]
    return call.entry.function.key in nvidia.functions and "CooAoS" not in formats


def buffer_size(call: Call) -> None:
    """Only NVIDIA's library uses a buffer."""
    if min(call.values.get(name, 0) for name in ("m", "n", "k", "nnzA", "nnzB")) < 0:
        raise InvalidValueError("a size is negative")
    call.store("size", LEAST_BUFFER)
    nvidia = call.nvidia()
    if nvidia is not None and has_twin(call, nvidia):
        _ask(call, nvidia, call.entry.function.key)


def asks_for_size(call: Call) -> bool:
    """Whether it is a `bufferSize` call, which has then been answered."""
    if "size" in call.values:
        buffer_size(call)
    return "size" in call.values


def _ask(call: Call, nvidia: Nvidia, key: str, **arguments: object) -> None:
    """Make a call that does no work on the device, so that its stream does not matter."""
    nvidia.set_modes(call.handle, call.handle.twin(nvidia).modes.get("Stream", 0))
    nvidia.forward(key, {**call.values, **arguments})


def no_work() -> None:
    """For a step that only NVIDIA's library needs."""
