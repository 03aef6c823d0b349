"""The options of the driver's compiler. Those for logs are filled in; the rest tune NVIDIA's."""

from __future__ import annotations

from struct import pack
from time import monotonic

from anyhip.base.errors import Error
from anyhip.capi import cuda_abi as cu
from anyhip.capi.bridge import raw


class Logs:
    """Each `with` block reports its time, and the error that ends it, where the options ask."""

    def __init__(self, count: int, options: int, values: int) -> None:
        keys, numbers = raw.numbers(options, count, "i"), raw.numbers(values, count)
        self._values = dict(zip(keys, numbers, strict=True))
        # Outputs replace the values in the caller's array.
        self._places = {key: values + 8 * index for index, key in enumerate(keys)}
        self._began = 0.0

    def __enter__(self) -> None:
        self._began = monotonic()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._write(cu.CU_JIT_INFO_LOG_BUFFER, cu.CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, "")
        text = error.args[0] if isinstance(error, Error) else ""
        self._write(cu.CU_JIT_ERROR_LOG_BUFFER, cu.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, text)
        if place := self._places.get(cu.CU_JIT_WALL_TIME):
            raw.write(place, pack("f", 1000 * (monotonic() - self._began)))

    def _write(self, buffer: int, size: int, text: str) -> None:
        address, room = self._values.get(buffer), self._values.get(size, 0) & 0xFFFFFFFF
        if address and room:
            data = text.encode(errors="surrogateescape")[: room - 1]
            raw.write(address, data + b"\0")
            raw.write_numbers(self._places[size], [len(data)])
