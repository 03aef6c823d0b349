"""NVIDIA's own libraries, which do the arithmetic on its GPUs."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from cuda.pathfinder import DynamicLibNotFoundError, load_nvidia_dynamic_lib

from anyhip.backend.cuda.gpu import open_gpu
from anyhip.backend.cuda.library_calls import NativeCall
from anyhip.base.errors import NotSupportedError
from anyhip.libraries.element_types import CODES
from anyhip.libraries.generator.table import Function, Library, Parameter, read
from anyhip.libraries.objects import Context, Object, Refusal
from anyhip.runtime import finalizers
from anyhip.runtime.device import Device

if TYPE_CHECKING:
    from anyhip.libraries.call import Call


class Twin:
    """A handle of NVIDIA's library. It is destroyed once no object or command refers to it."""

    def __init__(self, handle: int, destroy: Callable[[], object]) -> None:
        self.handle, self._destroy = handle, destroy
        self.modes: dict[str, object] = {}  # What has been set on it.

    def __del__(self, defer: Callable[[Callable[[], object]], None] = finalizers.defer) -> None:
        defer(self._destroy)


def library_for(library: Library, device: Device) -> Nvidia:
    """A library of HIP's alone names, on its `nvidia` line, the table that has its twins."""
    own = read(library.family, "cuda")
    return _open(library.family if own.functions else library.nvidia[0], device)


@cache
def _open(family: str, device: Device) -> Nvidia:
    return Nvidia(read(family, "cuda"), device)


class Nvidia:
    """One library on one device. Functions go by their names without the prefix."""

    def __init__(self, table: Library, device: Device) -> None:
        name = table.nvidia[0]
        try:
            self._library = ctypes.CDLL(load_nvidia_dynamic_lib(name).abs_path)
        except DynamicLibNotFoundError:
            wheel = f"nvidia-{name.removesuffix('Lt')}"
            message = f"a GPU needs NVIDIA's lib{name}: `pip install {wheel}`, or {wheel}-cu12"
            _warn_once(message)
            raise NotSupportedError(message) from None
        self.table, self._waits = table, "waits" in table.nvidia
        self.functions = {each.key: each for each in table.functions.values()}
        self._gpu = open_gpu(device.properties.cuda_ordinal)
        self._statuses = {value: name for name, value in table.enums[table.status_type].items()}

    def call(self, key: str, *arguments: object) -> None:
        """Arguments are as handlers get them. A pointer may also be bytes, or one of ctypes."""
        function = self._function(key)
        pairs = zip(function.parameters or (), arguments, strict=True)
        words = tuple([self._word(parameter, argument) for parameter, argument in pairs])
        status = self._gpu.context().call(getattr(self._library, function.nvidia_name), words)
        if status:
            name = self._statuses.get(status, "failed")
            raise Refusal(name, f"NVIDIA's {function.name} gave {name}")

    def create(self, key: str, destroy: str, *arguments: object) -> Twin:
        """Call a function whose first parameter is a new handle."""
        handle = ctypes.c_uint64()
        self.call(key, ctypes.byref(handle), *arguments)
        return Twin(handle.value, partial(self.call, destroy, handle.value))

    def forward(self, key: str, values: dict[str, Any]) -> None:
        """Call a function with the values that have its parameters' names."""
        self.call(key, *[values[each.name] for each in self._function(key).parameters or ()])

    def native_call(self, call: Call, waits: bool) -> tuple[NativeCall, list[Twin]]:
        """The call for a queue to make, and the twins that must outlive its work."""
        values = call.values
        key = values.get("nvidia_key", call.entry.function.key)
        self._function(key)
        twins = [each.twin(self) for each in values.values() if isinstance(each, Object)]

        def issue(stream: int) -> None:
            context = values.get("handle")
            if isinstance(context, Context):
                self.set_modes(context, stream)
            self.forward(key, {**values, "stream": stream})

        return NativeCall(self._gpu, issue, waits or self._waits), twins

    def set_modes(self, context: Context, stream: int) -> None:
        twin = context.twin(self)
        for name, value in (("Stream", stream), *context.modes.items()):
            if twin.modes.get(name) != value and "Set" + name in self.functions:
                self.call("Set" + name, twin, value)
                twin.modes[name] = value

    def _function(self, key: str) -> Function:
        if key not in self.functions:
            raise NotSupportedError(f"NVIDIA's {self.table.nvidia[0]} has no {key}")
        return self.functions[key]

    def _word(self, parameter: Parameter, value: Any) -> object:
        if parameter.is_real:
            return (ctypes.c_double if parameter.type == "double" else ctypes.c_float)(value)
        if isinstance(value, int):
            return ctypes.c_uint64(value)
        if isinstance(value, Object):
            value = value.twin(self)
        if isinstance(value, Twin):
            return ctypes.c_uint64(value.handle)
        if isinstance(value, np.dtype):
            return CODES[value]
        if isinstance(value, str):
            members = self.table.enums.get(parameter.type)
            if members is not None and value not in members:
                raise NotSupportedError(f"NVIDIA's {self.table.nvidia[0]} has no {value}")
            return ord(value) if members is None else members[value]
        return value


@cache
def _warn_once(message: str) -> None:
    """A C program sees only a status."""
    print(f"anyhip: {message}", file=sys.stderr)
