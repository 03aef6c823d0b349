"""A device that runs only when told to, and objects to every unsafe use of its memory.

It keeps its own record of which queue waited for which, and relies on no clock of the runtime.
"""

from collections import deque
from itertools import count
from types import SimpleNamespace

from anyhip.backend.seam import Fence, Queue
from anyhip.base.errors import OutOfMemoryError
from anyhip.runtime.device import Device

MiB = 1 << 20
GRAIN = 2 * MiB
_ordinals = count(100)


class SimulatedFence(Fence):
    def __init__(self, seen):
        self.seen = dict(seen)

    def done(self):
        return all(queue.finished >= at for queue, at in self.seen.items())

    def wait(self):
        for queue, at in self.seen.items():
            queue.run_to(at)


class SimulatedQueue(Queue):
    def __init__(self, backend):
        self.backend = backend
        self.finished = 0
        self.seen = {self: 0}  # What the next command is really ordered after.
        self.pending = deque()

    def submit(self, command):
        """A fill, whose value names the block that it belongs to."""
        extents = self.backend.extents(command.target, command.width)
        for physical, start, end in extents:
            physical.uses = [use for use in physical.uses if use.queue.finished < use.at]
            for use in physical.uses:
                if use.start < end and start < use.end and use.block != command.value:
                    assert self.seen.get(use.queue, 0) >= use.at, "two unordered users of a byte"
        at = self._append(None)
        grain = command.target // GRAIN
        for index, (physical, start, end) in enumerate(extents, grain):
            use = {"start": start, "end": end, "block": command.value, "grain": index}
            physical.uses.append(SimpleNamespace(queue=self, at=at, **use))

    def signal(self, timed):
        return SimulatedFence(self.seen)

    def wait(self, fence):
        for queue, at in fence.seen.items():
            self.seen[queue] = max(self.seen.get(queue, 0), at)
        self._append(fence)
        return True

    def close(self):
        pass

    def _append(self, fence):
        self.pending.append(fence)
        self.seen[self] += 1
        return self.seen[self]

    def run_to(self, at):
        while self.finished < at:
            if self.pending[0] is not None:
                self.pending[0].wait()
            self.pending.popleft()
            self.finished += 1


class SimulatedBackend:
    """`machine` is how much memory there really is, if less than the device claims."""

    _top = 1 << 60  # No real address is this high.

    def __init__(self, memory, machine=None):
        self.properties = SimpleNamespace(
            memory=memory,
            name="simulated",
            driver_reserves=False,
            host_visible=False,
            max_mappings=0,
        )
        self.machine = machine or memory
        self.created = self.reserved = self.calls = 0
        self.maps_left = -1  # Mapping fails when this reaches 0.
        self.queues = []
        self.mapped = {}  # By grain: the physical memory, and the offset in it.
        self.granted = set()

    def reserve(self, size, alignment):
        address = -(-SimulatedBackend._top // alignment) * alignment
        SimulatedBackend._top = address + size
        self.reserved += size
        return address

    def unreserve(self, address, size):
        assert not any(address <= grain * GRAIN < address + size for grain in self.mapped)
        self.reserved -= size

    def create(self, size):
        if self.created + size > self.machine:
            raise OutOfMemoryError("the machine is full")
        self.created += size
        self.calls += 1
        return Physical(size)

    def release(self, physical):
        assert not physical.mappings, "released while mapped"
        assert not physical.released
        physical.released = True
        self.created -= physical.size

    def map(self, address, physical):
        assert not physical.released
        if self.maps_left == 0:
            raise OutOfMemoryError("no more mappings")
        self.maps_left -= 1
        self.calls += 1
        for offset in range(0, physical.size, GRAIN):
            assert (address + offset) // GRAIN not in self.mapped, "mapped twice"
            self.mapped[(address + offset) // GRAIN] = physical, offset
            physical.mappings += 1

    def unmap(self, address, size):
        for grain in range(address // GRAIN, (address + size) // GRAIN):
            physical, _ = self.mapped.pop(grain)
            self.granted.discard(grain)
            physical.mappings -= 1
            for use in physical.uses:
                assert use.grain != grain or use.queue.finished >= use.at, "unmapped under work"

    def grant(self, address, size, access):
        self.granted.update(range(address // GRAIN, (address + size) // GRAIN))

    def extents(self, address, size):
        """The physical bytes under a range: the memory, a start and an end for each grain."""
        found = []
        for grain in range(address // GRAIN, (address + size - 1) // GRAIN + 1):
            assert grain in self.granted
            physical, offset = self.mapped[grain]
            start = max(address - grain * GRAIN, 0)
            end = min(address + size - grain * GRAIN, GRAIN)
            found.append((physical, offset + start, offset + end))
        return found

    def heap_used(self):
        return 0

    def available(self):
        return self.machine - self.created

    def queue(self, *options):
        self.queues.append(SimulatedQueue(self))
        return self.queues[-1]

    def set_stack_size(self, size):
        pass

    def set_heap_size(self, size):
        pass

    def on_queue_thread(self):
        return False

    def raise_fault(self):
        pass


class Physical:
    def __init__(self, size):
        self.size = size
        self.mappings = 0
        self.released = False
        self.uses = []


def simulated_device(memory, machine=None):
    return Device(next(_ordinals), SimulatedBackend(memory, machine))
