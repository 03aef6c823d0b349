"""Copies to and from device variables (MOD-6, MOD-7). The variable is the stream's device's."""

from __future__ import annotations

from anyhip.capi.convert.copies import copy_from_symbol, copy_to_symbol
from anyhip.memory.copies.submission import run_now, submit
from anyhip.runtime.stream import Stream


def hipMemcpyToSymbol(
    symbol: int, source: int, size: int, offset: int, kind: int, stream: Stream
) -> None:
    run_now(stream, copy_to_symbol(stream.device, symbol, source, size, offset, kind))


def hipMemcpyToSymbolAsync(
    symbol: int, source: int, size: int, offset: int, kind: int, stream: Stream
) -> None:
    submit(stream, copy_to_symbol(stream.device, symbol, source, size, offset, kind))


def hipMemcpyFromSymbol(
    target: int, symbol: int, size: int, offset: int, kind: int, stream: Stream
) -> None:
    run_now(stream, copy_from_symbol(stream.device, target, symbol, size, offset, kind))


def hipMemcpyFromSymbolAsync(
    target: int, symbol: int, size: int, offset: int, kind: int, stream: Stream
) -> None:
    submit(stream, copy_from_symbol(stream.device, target, symbol, size, offset, kind))
