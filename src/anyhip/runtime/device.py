"""A logical device: a back end, and the streams that feed it."""

from __future__ import annotations

from collections.abc import Callable

from anyhip.backend.seam import Backend
from anyhip.base.errors import InvalidValueError
from anyhip.base.lock import Lock
from anyhip.base.settings import settings
from anyhip.runtime import capturing, finalizers
from anyhip.runtime.capturing import OPEN
from anyhip.runtime.debug_waits import DebugWaits
from anyhip.runtime.finalizers import drain_finished
from anyhip.runtime.hostcalls import HostCalls
from anyhip.runtime.queue_pool import QueuePool
from anyhip.runtime.stream import Stream


def is_settled(stream: Stream) -> bool:
    """Whether a wait for the stream's work so far would change nothing, and be seen by nobody."""
    if stream.shared or not stream.is_direct() or stream._owners:
        return False
    return stream.synchronized == stream.finished == stream.count


class Device:
    """Device-wide operations work on a snapshot of the streams, and hold no lock (LOCK-4)."""

    def __init__(self, ordinal: int, backend: Backend) -> None:
        self.ordinal = ordinal
        self.backend = backend
        self.properties = backend.properties
        # Raises if earlier work has failed.
        self.raise_fault: Callable[[], None] = backend.raise_fault
        self._fault_sources: list[Callable[[], None]] = []
        self.queues = QueuePool(backend, settings().max_queues)
        self.host_calls = HostCalls(backend)
        debug_waits = DebugWaits(settings())
        self.debug_waits = debug_waits if debug_waits.any_set() else None
        # Higher layers listen here. They are called with no lock held.
        self.on_synchronize: list[Callable[[], None]] = []
        self.on_reset: list[Callable[[], None]] = []
        self.null_stream = Stream(self, None, False, 0, not settings().direct_dispatch)
        self._lock = Lock()  # Guards the three collections below.
        self._streams = {self.null_stream: None}  # Destroyed ones stay until they have finished.
        self._destroyed: list[Stream] = []
        self._when_idle: list[Callable[[], None]] = []
        self._sweep_at = 1
        self._heap_size = settings().heap_size
        backend.set_heap_size(self._heap_size)

    def __repr__(self) -> str:
        return f"device {self.ordinal} ({self.properties.name})"

    @property
    def heap_size(self) -> int:
        """The bytes that `malloc` in kernels is sure to get (HEAP-2)."""
        return self._heap_size

    def set_heap_size(self, size: int) -> None:
        if not 0 <= size < self.properties.memory:
            raise InvalidValueError(
                f"a heap of {size} bytes does not fit the {self.properties.memory} of {self!r}"
            )
        self.backend.set_heap_size(size)
        self._heap_size = size

    def create_stream(
        self, blocking: bool = True, priority: int = 0, threaded: bool | None = None
    ) -> Stream:
        """A new stream. A blocking one and the null stream wait for each other (STR-1)."""
        if threaded is None:
            threaded = self.null_stream.threaded
        stream = Stream(self, self.null_stream, blocking, priority, threaded)
        self._lock.acquire()
        self._streams[stream] = None
        self._lock.release()
        return stream

    def streams(self) -> list[Stream]:
        """The streams that may have work, destroyed ones included."""
        self._lock.acquire()
        try:
            return list(self._streams)
        finally:
            self._lock.release()

    def stream_destroyed(self, stream: Stream) -> None:
        if stream.finished == stream.count and stream.try_retire():
            self._lock.acquire()
            del self._streams[stream]
            self._lock.release()
            return
        with self._lock:
            self._destroyed.append(stream)
        if len(self._destroyed) >= self._sweep_at:
            self._retire_streams()

    def _retire_streams(self) -> None:
        with self._lock:
            destroyed, self._destroyed = self._destroyed, []
        busy = [stream for stream in destroyed if not stream.try_retire()]
        with self._lock:
            for stream in destroyed:
                if stream.retired:
                    del self._streams[stream]
            self._destroyed += busy
            self._sweep_at = 1 + 2 * len(busy)

    def drain(self) -> None:
        """Block until each stream's work so far has finished. It queues no wait (STR-2)."""
        points = []
        for stream in self.streams():
            if not is_settled(stream):
                points.append(stream.point(False))
        for point in points:
            point.wait()

    def synchronize(self) -> None:
        """`drain`, as the API offers it: refused during a capture, and reporting a fault."""
        if OPEN:
            capturing.guard_device(self, "hipDeviceSynchronize")
        self.drain()
        self.synchronized()

    def synchronized(self) -> None:
        """End a host wait: release what finished work held, then report a fault."""
        drain_finished()
        if self._destroyed:
            self._retire_streams()
        if self._when_idle:
            self._run_if_idle()
        for listener in self.on_synchronize:
            listener()
        self.report_failure()

    def add_fault_source(self, source: Callable[[], None]) -> None:
        """Have `raise_fault` call this too, which raises for a fault that no back end sees."""
        self._fault_sources.append(source)
        self.raise_fault = self._raise_any_fault

    def _raise_any_fault(self) -> None:
        self.backend.raise_fault()
        for source in self._fault_sources:
            source()

    def report_failure(self) -> None:
        """Raise for a kernel's fault, or for a host function's exception."""
        self.raise_fault()
        if self.host_calls.failures:
            self.host_calls.raise_failure()

    def when_idle(self, action: Callable[[], None]) -> None:
        """Run an action that may wait for the whole device, at a time when nothing is pending."""
        with self._lock:
            self._when_idle.append(action)

    def _run_if_idle(self) -> None:
        with self._lock:
            actions, self._when_idle = self._when_idle, []
        if all(stream.reached(stream.count) for stream in self.streams()):
            for action in actions:
                finalizers.defer(action)
            finalizers.drain()
        else:
            with self._lock:
                self._when_idle += actions

    def reset(self) -> None:
        """Wait, destroy the streams, let listeners free what they own here, and clear a fault."""
        self.drain()
        for stream in self.streams():
            stream.close()
        for listener in self.on_reset:
            listener()
        self.backend.reset()
