"""Copies to and from device variables. A symbol is the variable, and never its name."""

from __future__ import annotations

from anyhip.base.errors import InvalidValueError, Status
from anyhip.capi import abi
from anyhip.capi.bridge import calls
from anyhip.capi.handlers import symbols as hip
from anyhip.capi.handlers.cuda.copies import require_direction
from anyhip.runtime.stream import Stream


def registered(symbol: int) -> int:
    if calls.find_symbol(symbol) is None:
        raise InvalidValueError(
            f"{symbol:#x} is not a device variable: pass the variable, not its name or address",
            Status.hipErrorInvalidSymbol,
        )
    return symbol


def _require_buffer(buffer: int, size: int, kind: int) -> None:
    if kind == abi.hipMemcpyDeviceToDevice:
        require_direction(buffer, 0, size, kind)


def cudaMemcpyToSymbol(
    symbol: int, source: int, size: int, offset: int, kind: int, stream: Stream
) -> None:
    _require_buffer(source, size, kind)
    hip.hipMemcpyToSymbol(registered(symbol), source, size, offset, kind, stream)


def cudaMemcpyToSymbolAsync(
    symbol: int, source: int, size: int, offset: int, kind: int, stream: Stream
) -> None:
    _require_buffer(source, size, kind)
    hip.hipMemcpyToSymbolAsync(registered(symbol), source, size, offset, kind, stream)


def cudaMemcpyFromSymbol(
    target: int, symbol: int, size: int, offset: int, kind: int, stream: Stream
) -> None:
    _require_buffer(target, size, kind)
    hip.hipMemcpyFromSymbol(target, registered(symbol), size, offset, kind, stream)


def cudaMemcpyFromSymbolAsync(
    target: int, symbol: int, size: int, offset: int, kind: int, stream: Stream
) -> None:
    _require_buffer(target, size, kind)
    hip.hipMemcpyFromSymbolAsync(target, registered(symbol), size, offset, kind, stream)
