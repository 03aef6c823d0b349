"""Addresses and physical memory: on every back end, then what the CPU adds."""

import os
import subprocess
import sys

import numpy as np
import pytest
from rig import CHUNK, MIB

from anyhip.base.commands import Fill
from anyhip.base.errors import InvalidValueError, OutOfMemoryError


@pytest.mark.parametrize("alignment", [CHUNK, 1 << 30])
def test_reservations_are_aligned_and_apart(rig, alignment):
    starts = sorted(rig.backend.reserve(3 * CHUNK, alignment) for _ in range(4))
    for start in starts:
        rig.backend.unreserve(start, 3 * CHUNK)
    assert all(start % alignment == 0 for start in starts)
    assert min(np.diff(starts)) >= 3 * CHUNK


def test_two_mappings_show_the_same_bytes(rig):
    physical = rig.create(2 * CHUNK)
    first, second = rig.show(physical), rig.show(physical)
    rig.run(Fill(first, 7, 1, physical.size))
    assert (rig.read(second, physical.size) == 7).all()


def test_contents_move_with_the_memory_and_one_unmap_takes_neighbours(rig):
    chunks, start = [rig.create(CHUNK) for _ in range(3)], rig.reserve(3 * CHUNK)
    for index, chunk in enumerate(chunks):
        rig.map(start + index * CHUNK, chunk)
        rig.run(Fill(start + index * CHUNK, index + 1, 1, CHUNK))
    rig.backend.unmap(start, 3 * CHUNK)
    for index, chunk in enumerate(reversed(chunks)):
        rig.map(start + index * CHUNK, chunk)
    seen = rig.read(start, 3 * CHUNK)
    rig.backend.unmap(start, 3 * CHUNK)
    assert np.array_equal(seen, np.repeat([3, 2, 1], CHUNK))


def exported(rig, value):
    """The descriptor and offset of memory that its owner has filled and released."""
    physical, start = rig.backend.create(CHUNK), rig.reserve(CHUNK)
    rig.map(start, physical)
    rig.run(Fill(start, value, 1, CHUNK))
    place = rig.backend.export(physical)
    rig.backend.unmap(start, CHUNK)
    rig.backend.release(physical)
    return place


def test_exported_memory_lasts_while_anyone_holds_it(rig):  # VM-7, VM-10
    rig.create(CHUNK)
    descriptor, offset = exported(rig, 9)
    adopted, start = rig.backend.adopt(descriptor, offset, CHUNK), rig.reserve(CHUNK)
    twin = rig.backend.adopt(descriptor, offset, CHUNK)
    os.close(descriptor)
    rig.backend.release(twin)
    rig.create(CHUNK)
    rig.map(start, adopted)
    seen = rig.read(start, CHUNK)
    rig.backend.unmap(start, CHUNK)
    rig.backend.release(adopted)
    assert (seen == 9).all()


def test_an_absurd_reservation_is_out_of_memory(rig):
    with pytest.raises(OutOfMemoryError):
        rig.backend.reserve(1 << 60, CHUNK)


def committed(rig):
    """Bytes of RAM behind a CPU device's memory."""
    descriptor, _ = rig.backend.export(rig.create(CHUNK))
    try:
        return os.fstat(descriptor).st_blocks * 512
    finally:
        os.close(descriptor)


def descriptors():
    return len(os.listdir("/proc/self/fd"))


def test_cpu_memory_costs_ram_only_where_touched_and_until_released(cpu):
    physical, start = cpu.backend.create(64 << 30), cpu.reserve(64 << 30)
    cpu.map(start, physical)
    assert committed(cpu) == 0
    cpu.run(Fill(start + (5 << 30), 1, 1, 8 * MIB))
    assert committed(cpu) == 8 * MIB
    cpu.backend.unmap(start, physical.size)
    cpu.backend.release(physical)
    assert committed(cpu) == 0


def test_cpu_chunks_share_a_descriptor_and_a_mapping(cpu):
    before, start = descriptors(), cpu.reserve(2000 * CHUNK)
    for index in range(2000):
        cpu.map(start + index * CHUNK, cpu.create(CHUNK))
    with open("/proc/self/maps") as maps:
        assert f"{start:x}-{start + 2000 * CHUNK:x}" in maps.read()
    cpu.backend.unmap(start, 2000 * CHUNK)
    assert descriptors() <= before + 1


def test_cpu_memory_is_freed_once_a_killed_importer_lets_go(cpu):
    descriptor, offset = exported(cpu, 5)
    script = f"import os; print(os.pread({descriptor}, 1, {offset})[0], flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], pass_fds=[descriptor], **pipes) as child:
        os.close(descriptor)
        assert committed(cpu) == CHUNK
        assert child.stdout.readline() == b"5\n"
        child.kill()
    assert committed(cpu) == 0


def test_cpu_imports_leave_no_descriptor(cpu):
    places = [exported(cpu, value) for value in range(5)]
    before = descriptors()
    adopted = [cpu.backend.adopt(*place, CHUNK) for place in places]
    assert descriptors() <= before + 1
    for physical, (descriptor, _) in zip(adopted, places, strict=True):
        cpu.backend.release(physical)
        os.close(descriptor)
    assert descriptors() <= before - len(places)
    assert committed(cpu) == 0


def test_the_cpu_adopts_only_what_was_exported(cpu, tmp_path):
    descriptor, offset = exported(cpu, 1)
    with open(tmp_path / "file", "wb+") as file:
        file.truncate(CHUNK)
        for foreign in (file.fileno(), -1, 1 << 20):
            with pytest.raises(InvalidValueError, match="not exported"):
                cpu.backend.adopt(foreign, 0, CHUNK)
    for place in [(offset, 1 << 40), (offset + 4096, CHUNK), (offset, 0), (-CHUNK, CHUNK)]:
        with pytest.raises(InvalidValueError, match="has no"):
            cpu.backend.adopt(descriptor, *place)
    os.close(descriptor)
