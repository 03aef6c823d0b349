"""The runtime's codes for arrays and textures, and its copies that treat an array as one row."""

from __future__ import annotations

from collections.abc import Callable
from typing import ParamSpec, TypeVar

from anyhip.capi import cuda_abi as cu
from anyhip.capi.bridge.errors import Failure
from anyhip.capi.convert.copies import linear_copy
from anyhip.capi.handlers import arrays as hip
from anyhip.capi.handlers.arrays import _address
from anyhip.memory.copies.submission import run_now, submit
from anyhip.memory.hip_arrays import ChannelError, HipArray
from anyhip.memory.textures import FilterError, ReadModeError
from anyhip.runtime.stream import Stream

P = ParamSpec("P")
T = TypeVar("T")
_CODES = {
    ChannelError: cu.cudaErrorInvalidChannelDescriptor,
    FilterError: cu.cudaErrorInvalidFilterSetting,
    ReadModeError: cu.cudaErrorInvalidNormSetting,
}


def runtime_codes(handler: Callable[P, T]) -> Callable[P, T]:
    """The handler, with the codes that CUDA's runtime has where HIP has only an invalid value."""

    def translated(*arguments: P.args, **keywords: P.kwargs) -> T:
        try:
            return handler(*arguments, **keywords)
        except (ChannelError, FilterError, ReadModeError) as error:
            raise Failure(_CODES[type(error)], reason=error.args[0]) from None

    return translated


cudaMallocArray = runtime_codes(hip.hipMallocArray)
cudaMalloc3DArray = runtime_codes(hip.hipMalloc3DArray)
cudaMallocMipmappedArray = runtime_codes(hip.hipMallocMipmappedArray)


def cudaMemcpyToArrayAsync(
    array: HipArray, x: int, y: int, source: int, size: int, kind: int, stream: Stream
) -> None:
    submit(stream, linear_copy(_address(array, x, y), source, size, kind))


def cudaMemcpyFromArrayAsync(
    target: int, array: HipArray, x: int, y: int, size: int, kind: int, stream: Stream
) -> None:
    submit(stream, linear_copy(target, _address(array, x, y), size, kind))


# fmt: off
def cudaMemcpyArrayToArray(
    target: HipArray, target_x: int, target_y: int, source: HipArray, source_x: int, source_y: int,
    size: int, kind: int, stream: Stream,
) -> None:
    places = _address(target, target_x, target_y), _address(source, source_x, source_y)
    run_now(stream, linear_copy(*places, size, kind))
# fmt: on
