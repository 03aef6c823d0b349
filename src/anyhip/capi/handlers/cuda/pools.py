"""Memory pools."""

from __future__ import annotations

from anyhip.base.errors import NotSupportedError
from anyhip.capi.handlers.pools import hipFreeAsync
from anyhip.runtime.stream import Stream
from anyhip.space import addresses
from anyhip.space.allocation import Kind


def cudaFreeAsync(address: int, stream: Stream) -> None:
    found = addresses.find(address)
    if found is not None and found.kind is Kind.MANAGED:
        raise NotSupportedError("managed memory cannot be freed in a stream's order")
    if address:
        hipFreeAsync(address, stream)
