"""Few addresses, few mappings, and very many blocks."""

import ctypes
import random

import pytest
from hypothesis import given, settings, strategies as st
from memory.simulated import MiB, simulated_device
from support import run_python

import anyhip as hip
from anyhip.base.errors import InvalidValueError
from anyhip.memory import host_blocks
from anyhip.memory.copies.checks import make_copy
from anyhip.memory.device import free, memory_of
from anyhip.memory.pool.pool import KEEP_ALL
from anyhip.space import addresses
from anyhip.space.allocation import Allocation, Kind


def test_most_of_a_small_address_limit_can_be_used():
    run_python(
        """
        import resource
        import numpy, anyhip as hip
        from anyhip.memory.device import free, memory_of
        hip.synchronize()
        with open("/proc/self/statm") as file:
            limit = int(file.read().split()[0]) * 4096 + (1 << 30)
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))

        small, pools = hip.zeros(4, "f4"), [hip.Pool() for _ in range(3)]
        assert not small.numpy().any()
        memory = memory_of(small.device._core)
        for turn, size in enumerate(range(300 << 20, 700 << 20, 30 << 20)):
            pools[turn % 3].allocate(size).free()  # Each is too large for the addresses before.
            hip.synchronize()
            free(memory.allocate(size).address)
        stream = hip.Stream()
        with stream.capture() as graph:
            hip.zeros(100, "f4", stream=stream)
        try:
            pools[0].allocate(2 << 30)
        except hip.OutOfMemoryError as error:
            assert "ulimit -v" in str(error)
        else:
            raise AssertionError
        """,
        ANYHIP_DEVICES="cpu@8GiB",
        MALLOC_ARENA_MAX="1",
        OPENBLAS_NUM_THREADS="1",
    )


@pytest.mark.parametrize("growing", [False, True])
def test_a_pool_stays_within_the_mappings_of_a_process(growing):
    device = simulated_device(2 << 30)
    device.properties.max_mappings = 600
    pool, rng, live = memory_of(device).create_pool("test", KEEP_ALL), random.Random(1), []
    for step in range(60 if growing else 1500):
        if growing:  # A small block behind each large one keeps its addresses from being reused.
            large = pool.allocate((200 + 40 * (step % 20)) * MiB, None)
            live.append(pool.allocate(pool.chunk_size, None))
            large.free(None)
        else:
            live.append(pool.allocate(int(2 ** rng.uniform(20, 25)), None))
        while pool.used > (600 if growing else 1500) * MiB:
            live.pop(rng.randrange(len(live))).free(None)
        assert len(device.backend.mapped) * 2 * MiB // pool.chunk_size < 300


@pytest.mark.parametrize("kind", [Kind.PINNED, Kind.MANAGED])
def test_small_host_blocks_share_pages_and_are_still_told_apart(device, kind):
    ranges, before = len(addresses.ranges()), hip.memory_report().host.get(kind.value, 0)
    blocks = [host_blocks.allocate(100, device, kind) for _ in range(5000)]
    assert len(addresses.ranges()) <= ranges + 11
    assert hip.memory_report().host[kind.value] == before + 500_000
    first, second = blocks[:2]
    assert addresses.find(first.address + 99) is first
    with pytest.raises(InvalidValueError, match="overrun"):
        make_copy(first.address, second.address, 101)
    ctypes.memset(blocks[-1].address, 1, 100)
    free(blocks[-1].address)
    with pytest.raises(InvalidValueError, match="was freed"):
        make_copy(blocks[-1].address, second.address, 1)
    with pytest.raises(InvalidValueError, match="already free"):
        blocks[-1].free(None)
    blocks[-1] = host_blocks.allocate(100, device, kind)
    assert ctypes.string_at(blocks[-1].address, 100) == bytes(100)
    for block in blocks:
        block.free(None)
    assert len(addresses.ranges()) <= ranges + 1


@settings(max_examples=30)
@given(st.lists(st.integers(0, 40), max_size=120))
def test_the_index_of_addresses_agrees_with_a_search(places):
    base, known = 1 << 62, {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(addresses, "_GROUP", 4)
        for place in [*places, *range(41), *range(41)]:
            if place in known:
                assert addresses.remove(known.pop(place))
            else:
                known[place] = Allocation(base + 10 * place, 7, Kind.REGISTERED, None)
                addresses.add(known[place])
            for near in range(max(place - 3, 0), place + 4):
                assert addresses.covering(base + 10 * near + 6) is known.get(near)
                assert addresses.covering(base + 10 * near + 7) is None
            around = [known[at] for at in sorted(known) if place - 1 <= at <= place + 5]
            assert addresses.overlapping(base + 10 * place - 5, 60) == around
        for each in known.values():
            addresses.remove(each)
