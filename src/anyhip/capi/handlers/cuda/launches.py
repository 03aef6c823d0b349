"""Kernel launches, within CUDA's own limits."""

from __future__ import annotations

from struct import pack as pack_number

from anyhip.base.commands import Launch, make_shape
from anyhip.base.errors import InvalidValueError
from anyhip.capi import cuda_abi as cu
from anyhip.capi.bridge import handles, raw
from anyhip.capi.bridge.launch_arguments import pack
from anyhip.capi.convert import launch_attributes
from anyhip.capi.convert.cuda_kernels import kernel_of, require_limits, settings, signature_of
from anyhip.runtime.current import enter
from anyhip.runtime.kernel import Kernel
from anyhip.runtime.stream import Stream

Extent = tuple[int, int, int]

_MAX_ARGUMENT_BYTES = 4096


def _launch(
    kernel: Kernel,
    grid: Extent,
    block: Extent,
    shared: int,
    stream: Stream,
    arguments: bytes,
    cooperative: bool = False,
) -> Launch:
    require_limits(kernel, stream.device, block, shared)
    shape = make_shape(*grid, *block, shared, cooperative)
    return kernel.launch(stream.device, shape, arguments, None)


def cudaLaunchKernel(
    function: int, grid: Extent, block: Extent, pointers: int, shared: int, stream: Stream
) -> None:
    kernel = kernel_of(function)
    stream.submit(_launch(kernel, grid, block, shared, stream, pack(kernel, pointers, 0)))


def cudaLaunchCooperativeKernel(
    function: int, grid: Extent, block: Extent, pointers: int, shared: int, stream: Stream
) -> None:
    kernel = kernel_of(function)
    stream.submit(_launch(kernel, grid, block, shared, stream, pack(kernel, pointers, 0), True))


# fmt: off
def cuLaunchKernel(
    kernel: Kernel, grid_x: int, grid_y: int, grid_z: int, block_x: int, block_y: int, block_z: int,
    shared: int, stream: Stream, pointers: int, extra: int,
) -> None:
    grid, block = (grid_x, grid_y, grid_z), (block_x, block_y, block_z)
    stream.submit(_launch(kernel, grid, block, shared, stream, pack(kernel, pointers, extra)))


def cuLaunchCooperativeKernel(
    kernel: Kernel, grid_x: int, grid_y: int, grid_z: int, block_x: int, block_y: int, block_z: int,
    shared: int, stream: Stream, pointers: int,
) -> None:
    grid, block = (grid_x, grid_y, grid_z), (block_x, block_y, block_z)
    stream.submit(_launch(kernel, grid, block, shared, stream, pack(kernel, pointers, 0), True))
# fmt: on


def cudaLaunchKernelExC(
    config: cu.cudaLaunchConfig_t, function: int, pointers: int, default: Stream
) -> None:
    cuLaunchKernelEx(config, kernel_of(function), pointers, 0, default)


def cuLaunchKernelEx(
    config: cu.CUlaunchConfig | cu.cudaLaunchConfig_t,
    kernel: Kernel,
    pointers: int,
    extra: int,
    default: Stream,
) -> None:
    stream = handles.streams.get(config.stream) if config.stream else default
    attributes = cu.cudaLaunchAttribute.each_at(config.attrs, config.numAttrs)
    cooperative, events = launch_attributes.effects(attributes)
    shape = config.gridDim, config.blockDim, config.dynamicSmemBytes
    stream.submit(_launch(kernel, *shape, stream, pack(kernel, pointers, extra), cooperative))
    for event in events:
        event.record(stream)


# The driver's first form of launch, in which the function holds the shape and the arguments.


def cuFuncSetBlockShape(kernel: Kernel, x: int, y: int, z: int) -> None:
    if min(x, y, z) <= 0:
        raise InvalidValueError(f"a block cannot be {x, y, z}")
    settings(kernel, enter().device).block = x, y, z


def cuFuncSetSharedSize(kernel: Kernel, size: int) -> None:
    settings(kernel, enter().device).shared = size


def cuParamSetSize(kernel: Kernel, size: int) -> None:
    _require_room(0, size)


def cuParamSeti(kernel: Kernel, offset: int, value: int) -> None:
    _set_bytes(kernel, offset, pack_number("I", value))


def cuParamSetf(kernel: Kernel, offset: int, value: float) -> None:
    _set_bytes(kernel, offset, pack_number("f", value))


def cuParamSetv(kernel: Kernel, offset: int, address: int, size: int) -> None:
    _require_room(offset, size)
    _set_bytes(kernel, offset, raw.read(address, size))


def _set_bytes(kernel: Kernel, offset: int, data: bytes) -> None:
    _require_room(offset, len(data))
    held = settings(kernel, enter().device)
    before = held.arguments.ljust(offset, b"\0")
    held.arguments = before[:offset] + data + before[offset + len(data) :]


def _require_room(offset: int, size: int) -> None:
    if not 0 <= offset <= _MAX_ARGUMENT_BYTES - size:
        raise InvalidValueError(f"arguments cannot have {size} bytes at offset {offset}")


def cuLaunchGridAsync(kernel: Kernel, width: int, height: int, stream: Stream) -> None:
    held = settings(kernel, stream.device)
    size = signature_of(kernel, stream.device).size
    grid, arguments = (max(width, 0), max(height, 0), 1), held.arguments[:size].ljust(size, b"\0")
    stream.submit(_launch(kernel, grid, held.block, held.shared, stream, arguments))


cuLaunchGrid = cuLaunchGridAsync


def cuLaunch(kernel: Kernel, stream: Stream) -> None:
    cuLaunchGridAsync(kernel, 1, 1, stream)
