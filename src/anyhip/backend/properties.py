"""What a device is and can do."""

from __future__ import annotations

from typing import NamedTuple


class Properties(NamedTuple):
    """Sizes are in bytes and rates in kHz."""

    kind: str  # "cpu" or "cuda", for display and for other libraries. Rules never ask.
    ordinal: int  # The driver's number for the GPU, or 0.
    name: str
    architecture: str  # Such as "sm_90" or "x86_64".
    capability: tuple[int, int]
    uuid: bytes
    pci: tuple[int, int, int]  # Domain, bus and device.
    memory: int
    host_visible: bool  # The host can touch device memory, and the device any host memory.
    driver_reserves: bool  # Its memory maps only into ranges that its own `reserve` made.
    multiprocessors: int
    warp_size: int
    max_threads_per_block: int
    max_threads_per_multiprocessor: int
    max_blocks_per_multiprocessor: int
    max_block: tuple[int, int, int]
    max_grid: tuple[int, int, int]
    shared_per_block: int  # Static and dynamic together.
    shared_per_multiprocessor: int
    registers_per_block: int
    constant_memory: int
    l2_cache: int
    clock_rate: int  # Of `clock` and `clock64`.
    wall_clock_rate: int  # Of `wall_clock64`.
    memory_clock_rate: int
    memory_bus_width: int  # In bits.
