"""Devices, as Python programs see them."""

from __future__ import annotations

from operator import index

from anyhip.backend.properties import Properties
from anyhip.base.errors import ArgumentError
from anyhip.runtime import current, finalizers, process
from anyhip.runtime.device import Device as CoreDevice


class Device:
    """A device by its number, or the current one. `with` makes it current for this thread."""

    __slots__ = ("_core",)

    def __init__(self, ordinal: int | None = None) -> None:
        self._core: CoreDevice = resolve_device(ordinal)

    @staticmethod
    def of(array: object) -> Device:
        """The device that can use this array of any library: the current one, if it can."""
        from anyhip.api.interop.foreign import home_of

        own = getattr(array, "device", None)
        return own if isinstance(own, Device) else Device(home_of(array)[0].ordinal)

    def __repr__(self) -> str:
        return f"<Device {self.ordinal}: {self.name}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and other._core is self._core

    def __hash__(self) -> int:
        return self.ordinal

    def __reduce__(self) -> tuple[type[Device], tuple[int]]:
        return Device, (self.ordinal,)

    def __enter__(self) -> Device:
        state = current.enter()
        state.saved.append(state.stream)
        if state.device is not self._core:
            state.select(self._core.null_stream)
        return self

    def __exit__(self, *exception: object) -> None:
        state = current.enter()
        state.select(state.saved.pop())

    @property
    def ordinal(self) -> int:
        return self._core.ordinal

    @property
    def name(self) -> str:
        return self._core.properties.name

    @property
    def kind(self) -> str:
        """`"cpu"` or `"cuda"`."""
        return self._core.properties.kind

    @property
    def memory(self) -> int:
        """Its memory, in bytes."""
        return self._core.properties.memory

    @property
    def properties(self) -> Properties:
        """Its limits and sizes."""
        return self._core.properties

    def synchronize(self) -> None:
        """Wait for the work so far on each of its streams."""
        finalizers.drain()
        self._core.synchronize()

    def reset(self) -> None:
        """Wait for its work, and forget a fault. Arrays, streams and modules stay valid.

        An NVIDIA GPU keeps its fault until the process ends.
        """
        finalizers.drain()
        self._core.drain()
        self._core.backend.reset()
        self._core.host_calls.failures.clear()


def resolve_device(device: Device | int | None) -> CoreDevice:
    """The runtime's device for a `device=` argument."""
    state = current.enter()
    if device is None:
        return state.device
    if isinstance(device, Device):
        return device._core
    try:
        return process.device(index(device))
    except TypeError:
        raise ArgumentError(f"a device is a Device or its number, not {device!r}") from None


def all_devices() -> list[Device]:
    """Every visible device, in order."""
    return [Device(ordinal) for ordinal in range(len(process.devices()))]


def synchronize() -> None:
    """Wait for the work so far on each stream of the current device."""
    current.enter().device.synchronize()
