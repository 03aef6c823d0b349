"""What this machine offers the process, and a CPU device's properties."""

from __future__ import annotations

import os
import resource
from collections.abc import Iterator

from anyhip.backend.properties import DLPACK_HOST, Properties
from anyhip.compiler.options import CPU_CAPABILITY

HUGE_PAGE = 2 << 20
_GIGAHERTZ = 1_000_000  # In kHz. The clocks that kernels read count nanoseconds.


def _read(path: str) -> str:
    """The start of a file, or nothing if it cannot be read."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read(4096).decode(errors="replace")
    except OSError:
        return ""


def _groups(root: str, controller: str) -> Iterator[str]:
    """The folders of the control groups that limit this process, for cgroup v2 and v1."""
    for line in _read(f"{root}/proc/self/cgroup").splitlines():
        controllers, _, path = line.partition(":")[2].partition(":")
        if not controllers or controller in controllers.split(","):
            names = path.rstrip("/").split("/")
            for depth in range(len(names)):
                yield f"{root}/sys/fs/cgroup/{controllers}" + "/".join(names[: depth + 1])


def usable_ram(root: str = "") -> int:
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    if (addresses := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        limits.append(addresses)
    for group in _groups(root, "memory"):
        limit = (_read(f"{group}/memory.max") or _read(f"{group}/memory.limit_in_bytes")).strip()
        if limit.isdigit():
            limits.append(int(limit))
    return min(limits)


def usable_cores(root: str = "") -> int:
    limits = [len(os.sched_getaffinity(0))]
    for group in _groups(root, "cpu"):
        words = (
            _read(f"{group}/cpu.max")
            or _read(f"{group}/cpu.cfs_quota_us") + _read(f"{group}/cpu.cfs_period_us")
        ).split()
        if len(words) == 2 and words[0].isdigit():
            limits.append(-(-int(words[0]) // int(words[1])))
    return max(1, min(limits))


def _processor() -> tuple[str, int]:
    """Its name, and the bytes in its last cache."""
    lines = (line.partition(":") for line in _read("/proc/cpuinfo").splitlines())
    fields = {key.strip(): value.strip() for key, _, value in lines}
    caches = (_read(f"/sys/devices/system/cpu/cpu0/cache/index{n}/size") for n in (3, 2))
    size = next(filter(None, caches), "").strip().removesuffix("K")
    return fields.get("model name", "CPU"), int(size) << 10 if size.isdigit() else 1 << 20


def describe(index: int, memory: int | None) -> Properties:
    """The properties of this process's CPU device number `index`. Its limits are an A100's."""
    name, cache = _processor()
    return Properties(
        kind="cpu",
        ordinal=0,
        name=name,
        architecture=os.uname().machine,
        capability=divmod(CPU_CAPABILITY, 10),
        uuid=b"anyhipcpu%07d" % index,
        pci=(0xFF, index, 0),  # A PCI domain that no real GPU is likely to have.
        memory=usable_ram() // 2 // HUGE_PAGE * HUGE_PAGE if memory is None else memory,
        host_visible=True,
        dlpack_device=(DLPACK_HOST, 0),
        portable_memory=True,
        writes_wake=True,
        driver_reserves=False,
        multiprocessors=usable_cores(),
        warp_size=32,
        wide_warps=True,
        max_threads_per_block=1024,
        max_threads_per_multiprocessor=2048,
        max_blocks_per_multiprocessor=32,
        max_block=(1024, 1024, 1024),
        max_grid=((1 << 31) - 1, 65535, 65535),
        shared_per_block=163 << 10,
        shared_per_multiprocessor=164 << 10,
        registers_per_block=65536,
        constant_memory=64 << 10,
        l2_cache=cache,
        clock_rate=_GIGAHERTZ,
        wall_clock_rate=_GIGAHERTZ,
        memory_clock_rate=_GIGAHERTZ,  # Nominal, as is the width.
        memory_bus_width=128,
        max_mappings=int(_read("/proc/sys/vm/max_map_count") or 65530),
    )
