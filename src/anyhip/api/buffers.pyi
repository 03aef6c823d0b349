from typing import final

from anyhip.api.devices import Device
from anyhip.base.clock import Resource
from anyhip.runtime.device import Device as CoreDevice
from anyhip.runtime.stream import Stream
from anyhip.space.allocation import Allocation

@final
class Buffer:
    """Bytes of device memory, from `Pool.allocate`."""

    _allocation: Allocation | None  # None once freed, and for an empty buffer.
    _stream: Stream
    _device: CoreDevice
    _freed: bool

    @property
    def address(self) -> int: ...
    @property
    def size(self) -> int: ...
    @property
    def device(self) -> Device: ...
    @property
    def resource(self) -> Resource: ...
    def require_resource(self) -> Resource: ...
    def usable_on(self, device: CoreDevice) -> bool: ...
    def free(self) -> None:
        """Give the memory back, without waiting."""

    def __enter__(self) -> Buffer: ...
    def __exit__(self, kind: object, error: object, traceback: object) -> None: ...

def buffer_over(allocation: Allocation, stream: Stream) -> Buffer:
    """A buffer whose end calls the allocation's `drop`."""

def empty_buffer(device: CoreDevice, stream: Stream) -> Buffer: ...
def byte_count(name: str, value: object) -> int:
    """An argument that is a size. One too large for any memory becomes the largest there is."""
