"""Workspaces. A CPU uses none, and on a GPU NVIDIA's library says how large they are."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Callable

from anyhip.base.errors import InvalidValueError, NotSupportedError
from anyhip.capi.handlers.pools import hipFreeAsync, hipMallocAsync
from anyhip.libraries.batches import for_each, optional
from anyhip.libraries.call import Call
from anyhip.libraries.element_types import INT32, LETTERS
from anyhip.libraries.operands import Operand

_SPARE = 256  # Bytes of a workspace that is made here, for an `info` that the program lacks.


def size(call: Call) -> None:
    if min(call.values.get(name, 0) for name in ("m", "n", "k", "nrhs")) < 0:
        raise InvalidValueError("a size is negative")
    for name in ("lwork",) if "lwork" in call.values else ("device_size", "host_size"):
        call.store(name, 1)  # Programs take a failure to allocate nothing for an error.
    nvidia, key = call.nvidia(), call.entry.function.key
    if nvidia is not None and key in nvidia.functions:
        nvidia.forward(key, call.values)


def solve(call: Call, function: Callable[..., int], *operands: Operand | None) -> None:
    """Run a function of single matrices, which returns its `info`."""
    if any(each.element not in LETTERS for each in operands if each and each.name != "ipiv"):
        raise NotSupportedError("the solvers take floats and doubles, real or complex")
    if "potrs" in call.entry.function.key and "info" in call.values:  # One for a whole batch.
        info: Operand | None = call.operand(Operand("info", call.info, INT32, (1, 1), (0, 1), True))
    else:
        info = optional(call, "info", 1, writes=True)
    work = for_each(function, info, *operands)
    if call.entry.library.family == "rocsolver" and call.nvidia() is not None:
        _run_with_workspace(call, work)
    else:
        call.run(work)


def _run_with_workspace(call: Call, work: Callable[[], None]) -> None:
    """rocSOLVER's calls bring no workspace, where cuSOLVER's need one."""
    nvidia, stream, values = call.nvidia(), call.target(), call.values
    assert nvidia is not None
    key = re.sub("ev$", "evd", call.entry.function.key.capitalize()).replace("_batched", "Batched")
    elements = ctypes.c_int()
    if f"{key}_bufferSize" in nvidia.functions:
        nvidia.forward(f"{key}_bufferSize", {**values, "lwork": ctypes.byref(elements)})
    address = hipMallocAsync(_SPARE + elements.value * call.type_of("A").itemsize, stream)
    try:
        values.update(nvidia_key=key, work=address + _SPARE, lwork=elements.value)
        values.setdefault("info", address)
        call.run(work)
    finally:
        hipFreeAsync(address, stream)
