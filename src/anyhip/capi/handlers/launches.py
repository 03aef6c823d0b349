"""Every form of kernel launch."""

from __future__ import annotations

from _thread import _local

from anyhip.base.commands import Launch, Shape, make_shape
from anyhip.base.errors import InvalidValueError, Status
from anyhip.capi import abi, binaries
from anyhip.capi.bridge import calls, handles, raw
from anyhip.capi.bridge.launch_arguments import pack
from anyhip.runtime.event import Event
from anyhip.runtime.kernel import Kernel
from anyhip.runtime.stream import Stream

Extent = tuple[int, int, int]

_MAX_ARGUMENT_BYTES = 1 << 15
_thread = _local()


def _shape(grid: Extent, block: Extent, shared: int, cooperative: bool) -> Shape:
    return make_shape(grid[0], grid[1], grid[2], block[0], block[1], block[2], shared, cooperative)


def _launch(kernel: Kernel, shape: Shape, stream: Stream, pointers: int, extra: int) -> Launch:
    return kernel.launch(stream.device, shape, pack(kernel, pointers, extra), None)


def _submit_between(
    launch: Launch, stream: Stream, start: Event | None, stop: Event | None
) -> None:
    if any(event is not None and event.device is not stream.device for event in (start, stop)):
        raise InvalidValueError(f"an event does not belong to the device of {stream!r}")
    if start is not None:
        start.record(stream)
    stream.submit(launch)
    if stop is not None:
        stop.record(stream)


def _module_launch(
    kernel: Kernel, shape: Shape, stream: Stream, pointers: int, extra: int
) -> Launch:
    """Calls on modules report a bad shape as a bad value, as NVIDIA's driver does."""
    try:
        return _launch(kernel, shape, stream, pointers, extra)
    except InvalidValueError as error:
        if error.status == Status.hipErrorInvalidConfiguration:
            error.status = Status.hipErrorInvalidValue
        raise


def hipLaunchKernel(
    function: int, grid: Extent, block: Extent, pointers: int, shared: int, stream: Stream
) -> None:
    shape = _shape(grid, block, shared, False)
    stream.submit(_launch(binaries.kernel(function), shape, stream, pointers, 0))


def hipLaunchCooperativeKernel(
    function: int, grid: Extent, block: Extent, pointers: int, shared: int, stream: Stream
) -> None:
    shape = _shape(grid, block, shared, True)
    stream.submit(_launch(binaries.kernel(function), shape, stream, pointers, 0))


def hipExtLaunchKernel(
    function: int,
    grid: Extent,
    block: Extent,
    pointers: int,
    shared: int,
    stream: Stream,
    start: Event | None,
    stop: Event | None,
    flags: int,
) -> None:
    launch = _launch(
        binaries.kernel(function), _shape(grid, block, shared, False), stream, pointers, 0
    )
    _submit_between(launch, stream, start, stop)


# fmt: off
def hipModuleLaunchKernel(
    kernel: Kernel, grid_x: int, grid_y: int, grid_z: int, block_x: int, block_y: int, block_z: int,
    shared: int, stream: Stream, pointers: int, extra: int,
) -> None:
    shape = make_shape(grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, False)
    stream.submit(_module_launch(kernel, shape, stream, pointers, extra))


def hipModuleLaunchCooperativeKernel(
    kernel: Kernel, grid_x: int, grid_y: int, grid_z: int, block_x: int, block_y: int, block_z: int,
    shared: int, stream: Stream, pointers: int,
) -> None:
    shape = make_shape(grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, True)
    stream.submit(_module_launch(kernel, shape, stream, pointers, 0))


def hipExtModuleLaunchKernel(
    kernel: Kernel, size_x: int, size_y: int, size_z: int, block_x: int, block_y: int, block_z: int,
    shared: int, stream: Stream, pointers: int, extra: int,
    start: Event | None, stop: Event | None, flags: int = 0,
) -> None:
    """The sizes count threads, and must be whole blocks. A block shrinks to a smaller size."""
    if block_x * block_y * block_z > stream.device.properties.max_threads_per_block:
        raise InvalidValueError(f"a block of {block_x, block_y, block_z} threads is too large")
    x, y, z = _split(size_x, block_x), _split(size_y, block_y), _split(size_z, block_z)
    shape = make_shape(x[0], y[0], z[0], x[1], y[1], z[1], shared, False)
    _submit_between(_module_launch(kernel, shape, stream, pointers, extra), stream, start, stop)
# fmt: on


hipHccModuleLaunchKernel = hipExtModuleLaunchKernel


def _split(threads: int, block: int) -> tuple[int, int]:
    block = min(block, threads)
    if not block or threads % block:
        raise InvalidValueError(f"{threads} threads do not make whole blocks of {block}")
    return threads // block, block


def hipLaunchKernelExC(
    config: abi.hipLaunchConfig_t, function: int, pointers: int, default: Stream
) -> None:
    hipDrvLaunchKernelEx(config, binaries.kernel(function), pointers, 0, default)


def hipDrvLaunchKernelEx(
    config: abi.HIP_LAUNCH_CONFIG | abi.hipLaunchConfig_t,
    kernel: Kernel,
    pointers: int,
    extra: int,
    default: Stream,
) -> None:
    from anyhip.capi.convert import launch_attributes

    stream = handles.streams.get(config.stream) if config.stream else default
    attributes = abi.hipLaunchAttribute.each_at(config.attrs, config.numAttrs)
    cooperative, _ = launch_attributes.effects(attributes)
    shape = _shape(config.gridDim, config.blockDim, config.dynamicSmemBytes, cooperative)
    stream.submit(_launch(kernel, shape, stream, pointers, extra))


def hipSetupArgument(address: int, size: int, offset: int) -> None:
    if offset + size > _MAX_ARGUMENT_BYTES:
        raise InvalidValueError(f"arguments cannot take {offset + size} bytes")
    arguments = _thread.__dict__.setdefault("arguments", bytearray())
    arguments += bytes(max(offset - len(arguments), 0))
    arguments[offset : offset + size] = raw.read(address, size)


def hipLaunchByPtr(function: int) -> None:
    arguments, configuration = _thread.__dict__.pop("arguments", b""), calls.pop_configuration()
    if configuration is None:
        raise InvalidValueError("call hipConfigureCall first", Status.hipErrorMissingConfiguration)
    grid, block, shared, handle = configuration
    kernel, stream = binaries.kernel(function), handles.streams.get(handle)
    size = len(arguments) if kernel.signature is None else kernel.signature.size
    packed = bytes(arguments[:size].ljust(size, b"\0"))
    stream.submit(kernel.launch(stream.device, _shape(grid, block, shared, False), packed, None))
