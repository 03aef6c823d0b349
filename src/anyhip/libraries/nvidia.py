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

_REALS = {"float": ctypes.c_float, "double": ctypes.c_double}


class Twin:
    """A handle of NVIDIA's library. It is destroyed once no object or command refers to it."""

    def __init__(self, handle: int, destroy: Callable[[], object]) -> None:
        self.handle, self._destroy = handle, destroy
        self.modes: dict[str, object] = {}  # What has been set on it.

    def __del__(self, defer: Callable[[Callable[[], object]], None] = finalizers.defer) -> None:
        defer(self._destroy)


@cache
def library_for(family: str, device: Device) -> Nvidia:
    """A library of HIP's alone names, on its `nvidia` line, the table that has its twins."""
    table = read(family, "cuda")
    return Nvidia(table, device) if table.functions else library_for(table.nvidia[0], device)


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
        self._context = self._gpu.context()
        self._bound: dict[str, tuple[Function, Any]] = {}
        self._statuses = {value: name for name, value in table.enums[table.status_type].items()}

    def call(self, key: str, *arguments: object) -> None:
        """Arguments are as handlers get them. A pointer may also be bytes, or one of ctypes."""
        function, native = self._function(key)
        words = list(arguments)
        for index, value in enumerate(arguments):
            if type(value) is not int:
                words[index] = self._word((function.parameters or ())[index], value)
        status = self._context.call(native, tuple(words))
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
        self.call(key, *[values[each.name] for each in self._function(key)[0].parameters or ()])

    def native_call(self, call: Call, waits: bool) -> tuple[NativeCall, list[Twin]]:
        """The call for a queue to make, and the twins that must outlive its work."""
        values = call.values.copy()
        key = values.get("nvidia_key", call.entry.function.key)
        self._function(key)
        twins = [each.twin(self) for each in values.values() if isinstance(each, Object)]

        def issue(stream: int) -> None:
            context = values.get("handle")
            if isinstance(context, Context):
                self.set_modes(context, stream)
            values["stream"] = stream
            self.forward(key, values)

        return NativeCall(self._gpu, issue, waits or self._waits), twins

    def set_modes(self, context: Context, stream: int) -> None:
        twin = context.twin(self)
        for name, value in (("Stream", stream), *context.modes.items()):
            if twin.modes.get(name) != value and "Set" + name in self.functions:
                self.call("Set" + name, twin, value)
                twin.modes[name] = value

    def _function(self, key: str) -> tuple[Function, Any]:
        """Its description, and the function itself."""
        if key not in self._bound:
            if key not in self.functions:
                raise NotSupportedError(f"NVIDIA's {self.table.nvidia[0]} has no {key}")
            function = self.functions[key]
            native = self._library[function.nvidia_name]
            native.argtypes = [
                _REALS[each.type] if each.is_real else ctypes.c_void_p
                for each in function.parameters or ()
            ]
            self._bound[key] = function, native
        return self._bound[key]

    def _word(self, parameter: Parameter, value: Any) -> object:
        if isinstance(value, Object):
            value = value.twin(self)
        if isinstance(value, Twin):
            return value.handle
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
