"""One call of a library, as its handler sees it."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable
from functools import cache, partial
from sys import intern
from typing import TYPE_CHECKING, Any

import numpy as np

from anyhip.base.callback import as_host_function
from anyhip.base.errors import InvalidValueError
from anyhip.base.library_call import LibraryCall
from anyhip.capi.bridge import handles, raw
from anyhip.libraries import element_types
from anyhip.libraries.element_types import Type
from anyhip.libraries.fortran import RUN, FortranCall, routine_address
from anyhip.libraries.generator.table import Parameter
from anyhip.libraries.objects import Object
from anyhip.libraries.operands import AnywhereOperand, HostOperand, Operand, ScatteredOperand
from anyhip.runtime.device import Device
from anyhip.runtime.stream import Stream

if TYPE_CHECKING:
    from anyhip.libraries.entry import Entry
    from anyhip.libraries.nvidia import Nvidia

_MOST_RUN_NOW = 16 << 10  # Bytes of operands.
_find_stream: Callable[[int], Stream] = handles.streams.get
# How Fortran spells the members of enums.
_FORTRAN_LETTERS = {
    "OP_N": b"N",
    "OP_T": b"T",
    "OP_C": b"C",
    "FILL_MODE_LOWER": b"L",
    "FILL_MODE_UPPER": b"U",
    "SIDE_LEFT": b"L",
    "SIDE_RIGHT": b"R",
    "DIAG_NON_UNIT": b"N",
    "DIAG_UNIT": b"U",
}


class OperandNames:
    """The names of the parameters that go with a pointer, such as `lda` and `strideA` with `A`."""

    def __init__(self, pointer: Parameter, takes_pageable: bool) -> None:
        name = pointer.name
        self.leading, self.increment = intern(f"ld{name.lower()}"), intern(f"inc{name}")
        self.stride = intern(f"stride{name}")
        self.type = intern(f"{name}type")  # The type of what is `void`.
        self.element = element_types.BY_C_TYPE.get(pointer.type)
        plain = AnywhereOperand if takes_pageable else Operand
        self.kind = ScatteredOperand if pointer.pointers == 2 else plain


class Call:
    """The parameters are its attributes. `batchCount`, if it is one, applies to every operand."""

    def __init__(self, entry: Entry, values: dict[str, Any]) -> None:
        self.entry, self.values = entry, values
        self.operands: dict[str, Operand] = {}
        self._pointers = entry.operands
        self._target: Stream | None = None

    def __getattr__(self, name: str) -> Any:
        return self.values[name]

    # Operands

    def operand(self, operand: Operand) -> Operand:
        """Check it, and note that the call touches it."""
        operand.check()
        self.operands[operand.name] = operand
        return operand

    def matrix(self, name: str, rows: int, columns: int, writes: bool = False) -> Operand:
        """A batch of matrices that are stored by columns. With no stride they are adjacent."""
        values, names = self.values, self._pointers[name]
        leading = values[names.leading]
        if leading < rows or leading < 1:
            raise InvalidValueError(f"{names.leading} is {leading}, and {name} has {rows} rows")
        shape = values.get("batchCount", 1), rows, columns
        strides = values.get(names.stride, leading * columns), 1, leading
        return self.operand(
            names.kind(name, values[name], self.type_of(name), shape, strides, writes)
        )

    def vector(self, name: str, length: int, writes: bool = False) -> Operand:
        """A batch of vectors. One with a negative increment starts at its far end."""
        values, names = self.values, self._pointers[name]
        step = values.get(names.increment, 1)
        shape = values.get("batchCount", 1), length
        strides = values.get(names.stride, length), abs(step)
        operand = names.kind(name, values[name], self.type_of(name), shape, strides, writes)
        operand.is_reversed = step < 0
        return self.operand(operand)

    def scalar(self, name: str, writes: bool = False, length: int = 1) -> Operand:
        """Values that are in the host's memory or the device's, as the pointer mode says."""
        on_host = self.values["handle"].modes["PointerMode"] == "POINTER_MODE_HOST"
        kind = HostOperand if on_host else Operand
        address, element = self.values[name], self.type_of(name)
        return self.operand(kind(name, address, element, (1, length), (0, 1), writes))

    def type_of(self, name: str) -> Type:
        names = self._pointers[name]
        element: Type = self.values[names.type] if names.element is None else names.element
        return element

    # Outputs in the host's memory

    def store(self, name: str, value: object) -> None:
        address, type_name = self.values[name], self.entry.parameters[name].type
        if not address:
            raise InvalidValueError(f"{name} is null")
        if isinstance(value, Object):
            value = value.register()
        elif isinstance(value, str):
            value = self.entry.library.enums[type_name][value]
        elif isinstance(value, np.dtype):
            value = element_types.CODES[value]
        code = "Q" if self.entry.parameters[name].pointers > 1 else self.entry.code_of(type_name)
        raw.write(address, struct.pack(code, value))

    # Running

    def target(self) -> Stream:
        """The stream that the call is given, or else its handle's."""
        if self._target is None:
            given = self.values.get("stream")
            self._target = _find_stream(
                self.values["handle"].stream_handle if given is None else given
            )
        return self._target

    def nvidia(self) -> Nvidia | None:
        """NVIDIA's library, if the call is for one of its GPUs."""
        device = self.target().device
        if device.properties.host_visible:
            return None
        return _nvidia_for(self.entry.library.family, device)

    def run(self, work: Callable[[], object], wait: bool = False, may_warn: bool = True) -> None:
        """Make it a command of its stream. A CPU device runs `work`, with NumPy's warnings off."""
        stream = self.target()
        if not stream.device.properties.host_visible:
            return self._forward(stream, wait)
        name, operands = self.entry.function.name, list(self.operands.values())
        if self._may_run_now(stream):
            return _run_quietly(name, stream.device, operands, work, may_warn)
        guarded = partial(_run_quietly, name, stream.device, operands, work, may_warn)
        self._submit(stream, LibraryCall(*as_host_function(guarded), guarded), wait)

    def _may_run_now(self, stream: Stream) -> bool:
        """Whether the work is less than handing it over, and has nothing to wait for."""
        size = 0
        for each in self.operands.values():
            size += each.size * (each.shape[0] if type(each) is ScatteredOperand else 1)
        return size <= _MOST_RUN_NOW and stream.is_plain() and stream.reached(stream.count)

    def run_fortran(self) -> None:
        """`run` the routine of BLAS or LAPACK that has the function's name and parameters."""
        if self.entry.fortran is None:
            routine = re.sub(r"^Xt|Strided|Batched|_64", "", self.entry.function.key).lower()
            names = [each for each in self.entry.names if not re.match("handle|stride|batch", each)]
            self.entry.fortran = routine, names
        self.run_routine(*self.entry.fortran)

    def run_routine(self, routine: str, names: list[str]) -> None:
        """`run` a routine on these parameters, for each member of the batch."""
        stream = self.target()
        if not stream.device.properties.host_visible:
            return self._forward(stream, False)
        address = find_routine(routine)
        for operand in self.operands.values():
            if type(operand) is ScatteredOperand:
                return self.run(self.fortran(address, names))
        bound = self._bind(address, names, 0, self.values.get("batchCount", 1))
        if self._may_run_now(stream):
            return bound.run()
        self._submit(stream, LibraryCall(RUN, bound.address, bound), False)

    def fortran(self, routine: int, names: list[str]) -> Callable[[], None]:
        """Work that calls a routine on these parameters, for each member of the batch."""
        for name in names:
            self._fortran_value(name)

        def work() -> None:
            for item in range(self.values.get("batchCount", 1)):
                self._bind(routine, names, item, 1).run()

        return work

    def _bind(self, routine: int, names: list[str], item: int, count: int) -> FortranCall:
        arguments = []
        for name in names:
            operand = self.operands.get(name)
            value = self._fortran_value(name) if operand is None else operand.fortran_argument(item)
            arguments.append(value)
        return FortranCall(routine, arguments, count)

    def _fortran_value(self, name: str) -> Any:
        value = self.values[name]
        if type(value) is not str:
            return value
        if (letter := _FORTRAN_LETTERS.get(value)) is None:
            raise InvalidValueError(f"{name} cannot be {value} here")
        return letter

    def _forward(self, stream: Stream, wait: bool) -> None:
        nvidia = self.nvidia()
        assert nvidia is not None
        wait = wait or self._has_host_output()
        if wait and self.entry.function.takes_pageable and stream.capture is None:
            stream.join_implicit()
            stream.point(False).wait()  # The library works on streams of its own.
        command = LibraryCall(0, 0)
        command.native, command.owner = nvidia.native_call(self, wait)
        if stream.capture is not None and not wait:
            command.native.record()
        self._submit(stream, command, wait)

    def _has_host_output(self) -> bool:
        for each in self.operands.values():
            if each.writes and type(each) in (HostOperand, AnywhereOperand):
                return True
        return False

    def _submit(self, stream: Stream, command: LibraryCall, wait: bool) -> None:
        wait = wait or self._has_host_output()
        command.name, command.operands = self.entry.function.name, self.operands.values()
        if wait and stream.capture is not None:
            stream.capture.refuse(command.name)
        stream.submit(command)
        if wait:
            stream.point(False).wait()
            stream.device.raise_fault()


def _run_quietly(
    name: str, device: Device, operands: list[Operand], work: Callable[[], object], may_warn: bool
) -> None:
    """NumPy warns of nothing, and a failure waits for the device's next synchronization."""
    try:
        for operand in operands:
            if isinstance(operand, ScatteredOperand):
                operand.read_addresses()
        if may_warn:
            with np.errstate(all="ignore"):
                work()
        else:
            work()
    except Exception as error:
        device.host_calls.failures.append((f"{name} failed: {error}", error))


@cache
def _nvidia_for(family: str, device: Device) -> Nvidia:
    from anyhip.libraries.nvidia import library_for

    return library_for(family, device)


@cache
def find_routine(name: str) -> int:
    """The address of a routine of SciPy's BLAS or LAPACK."""
    from scipy.linalg import cython_blas, cython_lapack

    return routine_address(
        (vars(cython_blas)["__pyx_capi__"] | vars(cython_lapack)["__pyx_capi__"])[name]
    )
