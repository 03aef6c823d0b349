"""Where a device's memory is."""

from __future__ import annotations

from typing import NamedTuple

from anyhip.api.devices import Device, resolve_device
from anyhip.memory.device import memory_of
from anyhip.space import addresses
from anyhip.space.allocation import Kind
from anyhip.space.budget import format_size


class Usage(NamedTuple):
    """The bytes that one pool has handed out, and those it holds."""

    name: str
    used: int
    reserved: int


class MemoryReport(NamedTuple):
    """One moment's figures, in bytes. It prints as a table."""

    device: Device
    total: int
    free: int  # In no pool. Other processes' memory is not free either.
    pools: tuple[Usage, ...]  # Those that hold memory, the largest first.
    host: dict[str, int]  # Pinned, registered and managed memory that was made on this device.

    def __str__(self) -> str:
        width = max((len(usage.name) for usage in self.pools), default=0)
        free, total = format_size(self.free), format_size(self.total)
        lines = [f"device {self.device.ordinal} ({self.device.name}): {free} free of {total}"]
        lines += [
            f"  {name:{width}} {format_size(used):>11} used {format_size(reserved):>11} reserved"
            for name, used, reserved in self.pools
        ]
        lines += [
            f"  {format_size(size)} of {kind} host memory" for kind, size in self.host.items()
        ]
        return "\n".join(lines)


def memory_report(device: Device | int | None = None) -> MemoryReport:
    """Where the memory of a device, by default the current one, is."""
    core = resolve_device(device)
    memory = memory_of(core)
    pools = [Usage(each.name, each.used, each.reserved) for each in memory.holders.copy()]
    outside = memory.budget.committed - sum(usage.reserved for usage in pools)
    pools.append(Usage("outside pools", outside, outside))
    pools = sorted((each for each in pools if each.reserved > 0), key=lambda each: -each.reserved)
    host: dict[str, int] = {}
    for allocation in addresses.ranges():
        kind: Kind = allocation.kind
        if allocation.device is core and not kind.on_device and (size := allocation.live_size()):
            host[kind.value] = host.get(kind.value, 0) + size
    free = memory.budget.available()
    return MemoryReport(Device(core.ordinal), memory.budget.limit, free, tuple(pools), host)
