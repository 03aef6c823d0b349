"""Putting physical memory under reserved addresses: pools, graphs, handles and imports all do."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Protocol, TypeVar

from anyhip.backend.seam import Access, Backend, Physical

Run = tuple[int, int]  # An address and a size.


class HasBackend(Protocol):
    """A device, which is the runtime's, a layer above."""

    @property
    def backend(self) -> Backend: ...


D = TypeVar("D", bound=HasBackend)


def runs(pages: list[int], page_size: int) -> list[Run]:
    """Pages, given by their addresses in any order, with neighbours joined."""
    found: list[Run] = []
    for page in sorted(pages):
        _extend(found, page, page_size)
    return found


def _extend(found: list[Run], address: int, size: int) -> None:
    if found:
        start, length = found[-1]
        if start + length == address:
            found[-1] = start, length + size
            return
    found.append((address, size))


def side_by_side(address: int, physicals: Iterable[Physical]) -> list[tuple[int, Physical]]:
    """Places for `map_and_grant` that follow each other from an address."""
    places = []
    for physical in physicals:
        places.append((address, physical))
        address += physical.size
    return places


def map_and_grant(
    backend: Backend, places: Iterable[tuple[int, Physical]], access_of: Mapping[D, Access]
) -> None:
    """Map each piece of memory at its address, and let devices in. A failure maps nothing."""
    mapped: list[Run] = []
    try:
        for address, physical in places:
            backend.map(address, physical)
            _extend(mapped, address, physical.size)
        grant(mapped, access_of)
    except BaseException:
        for address, size in mapped:
            backend.unmap(address, size)
        raise


def grant(mapped: Iterable[Run], access_of: Mapping[D, Access]) -> None:
    """Set devices' access to runs of whole mappings."""
    for address, size in mapped:
        for device, access in access_of.items():
            device.backend.grant(address, size, access)
