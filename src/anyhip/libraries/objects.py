"""What the libraries' handles stand for, and the calls that all their contexts have."""

from __future__ import annotations

from itertools import count
from typing import TYPE_CHECKING, Any

from anyhip.base.errors import InvalidValueError
from anyhip.capi.bridge import handles, raw

if TYPE_CHECKING:
    from anyhip.libraries.call import Call
    from anyhip.libraries.nvidia import Nvidia, Twin

# A handle fits an `int`, as cuFFT's must, and none is given twice.
_numbers = count(0x0A17_0000)
LIVE: dict[int, Object] = {}


class Refusal(InvalidValueError):
    """`failure` is a kind of failure that the table lists, or the name of a status."""

    def __init__(self, failure: str, reason: str) -> None:
        super().__init__(reason)
        self.failure = failure


class Object:
    kind: str  # As the table's `handle` lines have it.

    def __init__(self) -> None:
        self.number = 0
        self.twins: dict[Nvidia, Twin] = {}  # Clear it after a change that they must have too.

    def register(self) -> int:
        self.number = next(_numbers)
        LIVE[self.number] = self
        return self.number

    def twin(self, nvidia: Nvidia) -> Twin:
        """The same object in NVIDIA's library."""
        if nvidia not in self.twins:
            self.twins[nvidia] = self.make_twin(nvidia)
        return self.twins[nvidia]

    def make_twin(self, nvidia: Nvidia) -> Twin:
        raise NotImplementedError


class Context(Object):
    """A library's main handle: a stream, and modes by the names of the calls that set them."""

    kind = "context"

    def __init__(self) -> None:
        super().__init__()
        self.stream_handle = 0
        self.modes: dict[str, Any] = {"PointerMode": "POINTER_MODE_HOST"}

    def make_twin(self, nvidia: Nvidia) -> Twin:
        return nvidia.create("Create", "Destroy")


def Create(call: Call) -> None:
    call.store("handle", Context())


def Destroy(call: Call) -> None:
    """For any kind of object, which is the only parameter. Pending work keeps what it needs."""
    if (found := call.values[call.entry.names[0]]) is not None:
        LIVE.pop(found.number, None)


def SetStream(call: Call) -> None:
    handles.streams.get(call.stream)
    call.handle.stream_handle = call.stream


def GetStream(call: Call) -> None:
    call.store("stream", call.handle.stream_handle)


def set_mode(call: Call) -> None:
    call.handle.modes[call.entry.function.key.removeprefix("Set")] = call.mode


def get_mode(call: Call) -> None:
    call.store("mode", call.handle.modes.get(call.entry.function.key.removeprefix("Get"), 0))


def status_name(call: Call) -> int:
    prefix = call.entry.library.errors.get("prefix", call.entry.library.prefixes[1])
    return raw.keep(f"{prefix}_{call.status}")
