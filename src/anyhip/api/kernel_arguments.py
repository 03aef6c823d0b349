"""Python values, checked against a kernel's signature and packed as its arguments."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Iterator, Sequence
from ctypes import c_void_p
from numbers import Integral, Real
from sys import intern
from typing import Any

import numpy as np

from anyhip.api.arrays import Array
from anyhip.api.buffers import Buffer
from anyhip.api.interop.foreign import borrow
from anyhip.api.textures import Texture
from anyhip.base.byte_writer import blank, put_bytes, put_number
from anyhip.base.clock import Resource
from anyhip.base.errors import ArgumentError, InvalidValueError
from anyhip.compiler.signature import Parameter
from anyhip.runtime.device import Device

_CODES = {
    "int8": "b",
    "int16": "h",
    "int32": "i",
    "int64": "q",
    "uint8": "B",
    "uint16": "H",
    "uint32": "I",
    "uint64": "Q",
    "float16": "e",
    "float32": "f",
    "float64": "d",
}


class Slot:
    """One parameter, or one field of a struct."""

    def __init__(self, parameter: Parameter, kernel: str, path: str) -> None:
        self.parameter = parameter
        self.kernel, self.path = kernel, path
        self.element = intern(parameter.dtype)
        self.is_pointer = parameter.kind == "pointer"
        is_number = parameter.kind == "scalar" and parameter.dtype in _CODES
        code = "Q" if self.is_pointer else _CODES[parameter.dtype] if is_number else "s"
        self.offset, self.code = parameter.offset, ord(code)
        self._encode = struct.Struct(f"<{parameter.size}s" if code == "s" else f"<{code}").pack
        self._fields: Packer | None = None
        self._matching: set[object] = set()  # The record types whose layout has been checked.

    def write(self, packed: bytes, value: Any, device: Device, resources: list[Resource]) -> None:
        """Put the value in its place, or raise an error that names the parameter."""
        value = self._convert(value, device, resources)
        if self.offset >= 0 and not put_number(packed, self.offset, self.code, value):
            put_bytes(packed, self.offset, self._encode(value))

    def _convert(self, value: Any, device: Device, resources: list[Resource]) -> object:
        if type(value) is Texture:
            return self._texture(value, device, resources)
        if self.is_pointer:
            return self._address(value, device, resources)
        if self.parameter.kind == "scalar":
            return self._scalar(value, self.parameter.size)
        if isinstance(value, tuple) and self.parameter.fields:
            if self._fields is None:
                self._fields = Packer(self.parameter.fields, self.kernel, self.path)
            return self._fields.pack(value, device, resources)
        if self.parameter.kind == "array" and self.element in _CODES and isinstance(value, tuple):
            size = np.dtype(self.element).itemsize
            value = np.array([self._scalar(item, size) for item in value], self.element)
        return self._record(value)

    def _texture(self, value: Texture, device: Device, resources: list[Resource]) -> int:
        """HIP's handle is a pointer to nothing known, and CUDA's an integer."""
        if self.element != ("" if self.is_pointer else "uint64"):
            raise ArgumentError(f"{self._title()} is no hipTextureObject_t, but got a Texture")
        return value._use(device, resources)

    def _address(self, value: Any, device: Device, resources: list[Resource]) -> object:
        if value is None:
            return 0
        if type(value) is c_void_p:
            return value.value or 0
        if isinstance(value, Array):
            resource, buffer = self.resource_of(value, device), value.buffer
            if resource is None:
                self._check_element(value._element, value.dtype, value.read_only)
        elif isinstance(value, Buffer):
            resource, buffer = _resource_on(value, device), value
        else:
            return self._foreign_address(value, device, resources)
        if resource is None:
            raise self._unusable(buffer, device)
        resources.append(resource)
        return value.address

    def resource_of(self, array: Array, device: Device) -> Resource | None:
        """What a launch must touch if this pointer may take the array, and otherwise None."""
        if self._takes(array._element, array.read_only):
            return _resource_on(array.buffer, device)
        return None

    def _takes(self, element: str, read_only: bool) -> bool:
        if element is not self.element and self.element:
            return False
        return not read_only or self.parameter.const

    def _unusable(self, buffer: Buffer, device: Device) -> InvalidValueError:
        if buffer._freed:
            return self._invalid("its memory was freed")
        return self._invalid(
            f"its memory is on device {buffer.device.ordinal}, but the kernel runs on device "
            f"{device.ordinal}. Copy it there, or launch on a stream of its device"
        )

    def _foreign_address(self, value: object, device: Device, resources: list[Resource]) -> int:
        try:
            foreign = borrow(value, device)
        except (ArgumentError, BufferError) as error:
            raise ArgumentError(f"{self._title()}: {error.args[0]}") from None
        if foreign is None:
            remedy = "; anyhip.array copies host data" if isinstance(value, list | tuple) else ""
            raise self._wrong("an array, a Buffer or None", _describe(value) + remedy)
        if foreign.read_only and not self.parameter.const and foreign.is_copy():
            raise self._invalid(
                "its library exports only a copy of the array, so the pointer must be to const"
            )
        self._check_element(foreign.element, foreign.dtype, foreign.read_only)
        if foreign.foreign_users is None:
            raise self._invalid(
                f"the array is {foreign.place()}, which {device!r} cannot use. Copy it with "
                "anyhip.array, or launch under anyhip.Device.of(array)"
            )
        if not foreign.contiguous:
            raise self._invalid(
                "the array is strided, misaligned or a lazy view: pass a contiguous copy"
            )
        resources.append(foreign)
        return foreign.address

    def _check_element(self, element: str, dtype: object, read_only: bool) -> None:
        if not self._takes(element, False):
            raise self._wrong(f"an array of {self.element}", f"one of {dtype}")
        if not self._takes(element, read_only):
            raise self._invalid("the array is read-only, so the pointer must be to const")

    def _scalar(self, value: Any, size: int) -> object:
        element = self.element
        if isinstance(value, ctypes._SimpleCData):
            value = value.value
        if "float" in element:
            if not isinstance(value, Real):
                raise self._wrong("a number", _describe(value))
            try:
                packed = struct.pack("<" + _CODES.get(element, "f"), value)
            except (OverflowError, struct.error):
                raise self._invalid(f"{value} is out of range") from None
            return value if element in _CODES else _bfloat16(packed)
        if not isinstance(value, Integral | np.bool_):
            raise self._wrong("a bool" if element == "bool" else "an integer", _describe(value))
        signed = element.startswith("int")
        bits = 1 if element == "bool" else 8 * size - signed
        low, high = -(1 << bits) if signed else 0, (1 << bits) - 1
        number = int(value)
        if not low <= number <= high:
            raise self._invalid(f"{number} is outside {low} to {high}")
        return number if element in _CODES else number.to_bytes(size, "little", signed=signed)

    def _record(self, value: Any) -> bytes:
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            data, kind = value.tobytes(), (value.dtype, value.shape)
        elif isinstance(value, ctypes.Structure | ctypes.Union | ctypes.Array):
            data, kind = bytes(value), _ctypes_kind(type(value))
        else:
            raise self._wrong("a NumPy record, a ctypes value or a tuple", _describe(value))
        if len(data) != self.parameter.size:
            raise self._wrong(
                f"{self.parameter.size} bytes",
                f"{len(data)}; a NumPy dtype needs align=True to have C's padding",
            )
        if kind is not None and kind not in self._matching:
            self._check_layout(np.dtype(kind))
            self._matching.add(kind)
        return data

    def _check_layout(self, dtype: np.dtype[Any]) -> None:
        given = dict(_scalars(dtype, 0))
        for name, offset, allowed in _expected(self.parameter, self.path, -self.parameter.offset):
            if given.get(offset) not in allowed:
                raise self._wrong(
                    f"{allowed[0]} for {name} at byte {offset}", given.get(offset, "no field there")
                )

    def _wrong(self, wanted: str, given: str) -> ArgumentError:
        return ArgumentError(f"{self._title()} takes {wanted}, but got {given}")

    def _invalid(self, reason: str) -> InvalidValueError:
        return InvalidValueError(f"{self._title()}: {reason}")

    def _title(self) -> str:
        return f"parameter '{self.path}' ({self.parameter.spelling}) of {self.kernel}"


class Packer:
    """Packs the arguments of one kernel, or the fields of one struct."""

    def __init__(self, parameters: Sequence[Parameter], kernel: str, path: str = "") -> None:
        self._title = f"parameter '{path}' of {kernel}" if path else kernel
        self._slots = []
        self._size = 0
        for number, parameter in enumerate(parameters, 1):
            name = parameter.name or f"#{number}"
            slot = Slot(parameter, kernel, f"{path}.{name}" if path else name)
            if parameter.offset < self._size:  # An empty member may share its neighbour's address.
                slot.offset, slot.code = -1, 0
            else:
                self._size = parameter.offset + parameter.size
            self._slots.append(slot)

    def pack(self, values: tuple[Any, ...], device: Device, resources: list[Resource]) -> bytes:
        """The packed values. The memory that they refer to is added to `resources`."""
        count = len(self._slots)
        if len(values) != count:
            raise self._wrong_count(len(values))
        packed = blank(self._size)
        for position in range(count):
            slot, value = self._slots[position], values[position]
            # `write` takes every kind of value, and names what is wrong with one.
            if not slot.is_pointer:
                if put_number(packed, slot.offset, slot.code, value):
                    continue
            elif type(value) is Array:
                array = value
                resource = slot.resource_of(array, device)
                if resource is not None and put_number(
                    packed, slot.offset, slot.code, array.address
                ):
                    resources.append(resource)
                    continue
            slot.write(packed, value, device, resources)
        return packed

    def _wrong_count(self, count: int) -> ArgumentError:
        names = ", ".join([f"{slot.parameter.spelling} {slot.path}" for slot in self._slots])
        return ArgumentError(
            f"{self._title} takes {len(self._slots)} values ({names}), not {count}"
        )


def _resource_on(buffer: Buffer | None, device: Device) -> Resource | None:
    if buffer is None or buffer._freed:
        return None
    if buffer._device is not device and not buffer.usable_on(device):
        return None
    return buffer.require_resource()


def _describe(value: object) -> str:
    return repr(value) if isinstance(value, int | float) else f"a {type(value).__name__}"


def _bfloat16(single: bytes) -> bytes:
    """The upper half of a float, rounded to even."""
    bits = int.from_bytes(single, "little")
    is_nan = bits & 0x7FFFFFFF > 0x7F800000
    return (0x7FC0 if is_nan else (bits + 0x7FFF + (bits >> 16 & 1)) >> 16).to_bytes(2, "little")


def _ctypes_kind(kind: Any) -> Any:
    try:
        return np.dtype(kind), ()
    except (TypeError, NotImplementedError):  # Typed pointers and bit fields have no dtype.
        return None


def _scalars(dtype: np.dtype[Any], offset: int) -> Iterator[tuple[int, str]]:
    """The offset and type of each scalar in a dtype."""
    if dtype.subdtype:
        for start in range(offset, offset + dtype.itemsize, dtype.base.itemsize):
            yield from _scalars(dtype.base, start)
    elif dtype.fields:
        for field in dtype.fields.values():
            yield from _scalars(field[0], offset + field[1])
    elif dtype.kind == "c":
        yield from _scalars(np.dtype((f"f{dtype.itemsize // 2}", 2)), offset)
    elif dtype.kind == "S":
        yield offset, "int8"
    else:
        yield offset, dtype.name if dtype.isnative else str(dtype)


def _expected(parameter: Parameter, name: str, base: int) -> Iterator[tuple[str, int, list[str]]]:
    """Each field of known type: its name, its offset and the dtypes that may stand for it."""
    offset = base + parameter.offset
    if parameter.kind == "struct":
        for field in parameter.fields:
            yield from _expected(field, f"{name}.{field.name}", offset)
    elif parameter.kind == "pointer":
        yield name, offset, ["uint64", "int64"]
    elif parameter.kind != "opaque" and parameter.dtype in _CODES:
        yield name, offset, [parameter.dtype]
