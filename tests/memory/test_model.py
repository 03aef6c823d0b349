"""Random programs over several streams, pools and devices, against a simple model."""

import random
from collections import Counter
from itertools import count, pairwise
from types import SimpleNamespace

import pytest
from memory.simulated import GRAIN, MiB, simulated_device

from anyhip.base.clock import Resource
from anyhip.base.commands import Fill
from anyhip.base.errors import InvalidValueError, OutOfMemoryError
from anyhip.memory import device as memory
from anyhip.memory.pool.pool import KEEP_ALL
from anyhip.runtime.event import Event
from anyhip.space import addresses

LIMIT = 96 * MiB


class Program:
    """The simulated devices catch unordered users of a byte. The model here checks the rest."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.devices = [simulated_device(LIMIT), simulated_device(2 * LIMIT, machine=LIMIT)]
        self.streams = [device.null_stream for device in self.devices]
        self.streams += [self.new_stream() for _ in range(4)]
        self.pools = [self.new_pool(device) for device in self.devices * 2]
        self.ended_pools = []
        self.events = []
        self.live = []
        self.peaks = Counter()
        self.names = count(1)
        self.sizes = [self.any_size() for _ in range(6)]

    def new_stream(self):
        return self.random.choice(self.devices).create_stream(self.random.random() < 0.2)

    def new_pool(self, device):
        threshold = self.random.choice([0, 20 * MiB, KEEP_ALL])
        max_size = self.random.choice([0, 0, 41 * MiB])
        return memory.memory_of(device).create_pool("test", threshold, max_size)

    def any_size(self):
        return self.random.randint(1, self.random.choice([999, MiB, 8 * MiB, 30 * MiB]))

    def use(self, block, stream):
        fill = Fill(block.address, block.name, 1, block.size, resources=[block.resource])
        stream.submit(fill)

    def stream_of(self, device):
        return self.random.choice([each for each in self.streams if each.device is device])

    # Steps

    def allocate(self, pool=None, size=None, stream=None):
        pool = pool or self.random.choice(self.pools)
        size = size or self.random.choice([*self.sizes, self.any_size()])
        stream = stream or self.stream_of(pool.device)
        try:
            allocation = pool.allocate(size, stream)
        except OutOfMemoryError:
            self.check_shortage(pool, size)
            return None
        block = SimpleNamespace(
            pool=pool,
            stream=stream,
            allocation=allocation,
            address=allocation.address,
            size=size,
            name=next(self.names),
            resource=Resource(),
            extents=pool.device.backend.extents(allocation.address, size),
        )
        assert block.address % 256 == 0
        self.live.append(block)
        self.peaks[pool] = max(self.peaks[pool], self.used(pool))
        self.use(block, stream)
        return block

    def take(self):
        return self.live.pop(self.random.randrange(len(self.live))) if self.live else None

    def free(self):
        """On its own stream, on one that was ordered after it, or with the whole device."""
        if (block := self.take()) is None:
            return
        stream = self.random.choice([block.stream, block.stream, *self.streams])
        if stream.destroyed or self.random.random() < 0.05:
            memory.free(block.address)
        else:
            stream.follow(block.stream.point(False))
            memory.free_async(block.address, stream)
        assert addresses.find(block.address) is None
        with pytest.raises(InvalidValueError):
            memory.free_async(block.address, self.streams[0])

    def free_and_repeat(self):
        """POOL-6, and POOL-7 if another stream asks."""
        block = self.take()
        if block is None or block.stream.destroyed or block.pool.destroyed:
            self.live += [block] if block else []
            return
        memory.free_async(block.address, block.stream)
        stream = self.stream_of(block.pool.device) if block.pool.follow_events else block.stream
        stream.follow(block.stream.point(False))
        again = self.allocate(block.pool, block.size, stream)
        assert again is not None
        assert again.address == block.address or stream is not block.stream

    def share_and_drop(self):
        """As Python does: no order among the users, and the pool must wait for them all."""
        if (block := self.take()) is None:
            return
        for _ in range(self.random.randrange(3)):
            stream = self.stream_of(block.pool.device)
            stream.follow(block.stream.point(False))
            self.use(block, stream)
        if not block.stream.destroyed:
            self.use(block, block.stream)
        block.allocation.drop(block.stream, block.resource)

    def record(self):
        stream = self.random.choice(self.streams)
        self.events = [*self.events[-3:], Event(stream.device, False)]
        self.events[-1].record(stream)

    def wait(self):
        if self.events:
            self.random.choice(self.events).order(self.random.choice(self.streams))

    def run(self):
        queues = self.random.choice(self.devices).backend.queues
        if queues:
            queue = self.random.choice(queues)
            queue.run_to(self.random.randint(queue.finished, queue.seen[queue]))

    def synchronize(self):
        self.random.choice(self.streams + self.events).synchronize()

    def trim(self):
        pool = self.random.choice(self.pools)
        keep = self.random.choice([0, 10 * MiB])
        before = pool.reserved
        pool.trim(keep)
        assert min(before, keep - GRAIN) <= pool.reserved <= before

    def replace_stream(self):
        index = self.random.randrange(len(self.devices), len(self.streams))
        self.streams[index].destroy()
        self.streams[index] = self.new_stream()

    def replace_pool(self):
        pool = self.pools.pop(self.random.randrange(len(self.pools)))
        pool.memory.destroy_pool(pool)
        self.ended_pools.append(pool)
        self.pools.append(self.new_pool(pool.device))

    def change_policy(self):
        name = self.random.choice(["follow_events", "opportunistic", "internal_dependencies"])
        setattr(self.random.choice(self.pools), name, self.random.random() < 0.6)

    # The model

    def used(self, pool):
        return sum(block.size for block in self.live if block.pool is pool)

    def check_shortage(self, pool, size):
        """POOL-15 and POOL-16: only live blocks, and the chunks they touch, may be in the way."""
        blocks = [block for block in self.live if block.pool.device is pool.device]
        touched = {(block.pool, id(each)) for block in blocks for each, _, _ in block.extents}
        own = sum(owner is pool for owner, _ in touched)
        needed = addresses.round_up(size, GRAIN)
        over_limit = pool.max_size and own * GRAIN + needed > pool.max_size
        assert not pool.internal_dependencies or over_limit or len(touched) * GRAIN + needed > LIMIT

    def check(self):
        for pool in self.pools + self.ended_pools:
            assert (pool.used, pool.used_peak) == (self.used(pool), self.peaks[pool])
            assert pool.used <= pool.reserved <= pool.reserved_peak
        for device in self.devices:
            assert memory.memory_of(device).budget.committed == device.backend.created <= LIMIT
        extents = []
        for block in self.live:
            assert block.pool.device.backend.extents(block.address, block.size) == block.extents
            inside = block.address + self.random.randrange(block.size)
            assert addresses.find(inside) is block.allocation
            extents += [(id(physical), start, end) for physical, start, end in block.extents]
        extents.sort()
        for (physical, _, end), following in pairwise(extents):
            assert (physical, end) <= following[:2], "two live blocks share a byte"

    def check_counters_at_rest(self):
        for device in self.devices * 2:  # One device's work may hold the other's memory.
            device.synchronize()
        for device in self.devices:
            pools = [pool for pool in self.pools + self.ended_pools if pool.device is device]
            assert sum(pool.reserved for pool in pools) == device.backend.created
            for pool in pools:
                blocks = [block for block in self.live if block.pool is pool]
                touched = {id(each) for block in blocks for each, _, _ in block.extents}
                assert pool.reserved <= max(pool.threshold, len(touched) * GRAIN)  # POOL-10

    def end(self):
        while self.live:
            self.free()
        for pool in self.pools:
            pool.memory.destroy_pool(pool)
        self.check_counters_at_rest()
        for device in self.devices:
            assert (device.backend.created, device.backend.reserved) == (0, 0)
            assert len(memory.memory_of(device).pools) == 3


WEIGHTS = {
    Program.allocate: 30,
    Program.free: 16,
    Program.free_and_repeat: 5,
    Program.share_and_drop: 8,
    Program.record: 5,
    Program.wait: 5,
    Program.run: 6,
    Program.synchronize: 1,
    Program.trim: 2,
    Program.replace_stream: 1,
    Program.replace_pool: 0.3,
    Program.change_policy: 1,
    Program.check_counters_at_rest: 0.3,
}


# The last seeds fill a device to its last chunk, with others' chunks that are still in use.
@pytest.mark.parametrize("seed", [*range(25), 30, 248, 271, 298])
def test_no_byte_has_two_unordered_users_and_counters_are_exact(seed):
    program = Program(seed)
    for step in program.random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=800):
        step(program)
        program.check()
    program.end()
