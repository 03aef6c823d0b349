"""Handles: numbers that stand for objects, and are looked up, never followed."""

from __future__ import annotations

from itertools import count
from typing import Any

import cython  # type: ignore[import-untyped]

from anyhip.base.errors import InvalidValueError, Status
from anyhip.runtime import process
from anyhip.runtime.current import enter

LEGACY_STREAM, THREAD_STREAM = 1, 2

# No handle is a usable address, and none is given twice, so stale and foreign ones are unknown.
_numbers = count(0x0A17_0000_0000_0010, 16)


@cython.cfunc  # type: ignore[untyped-decorator]
def _key(target: object) -> object:
    """Its `id`, without the audit that takes most of that call's time."""
    return cython.cast(cython.size_t, cython.cast(cython.p_void, target))


class Registry:
    """The objects of one kind that C code holds. A handle keeps its object alive until removed."""

    def __init__(self, noun: str) -> None:
        self.noun = noun
        self._objects: dict[int, Any] = {}
        self._handles: dict[object, int] = {}  # By the id of the object.

    def find(self, handle: int) -> Any:
        """The object, or None."""
        return self._objects.get(handle)

    def get(self, handle: int, status: Status = Status.hipErrorInvalidValue) -> Any:
        found = self.find(handle)
        if found is None:
            raise InvalidValueError(f"{handle:#x} is not a live {self.noun}", status)
        return found

    def handle(self, target: object) -> int:
        """The object's handle, which is made at the first request."""
        key = _key(target)
        handle = self._handles.get(key)
        if handle is None:
            fresh = next(_numbers)
            self._objects[fresh] = target
            handle = self._handles.setdefault(key, fresh)
            if handle != fresh:  # Another thread was first.
                del self._objects[fresh]
        return handle

    def existing(self, target: object) -> int:
        """The object's handle, or 0 if it has none."""
        return self._handles.get(_key(target), 0)

    def remove(self, target: object) -> bool:
        """Forget the object. Of several threads that try, one is told True."""
        return self._objects.pop(self._handles.pop(_key(target), 0), None) is not None

    def objects(self) -> list[Any]:
        return list(self._objects.values())


class Streams(Registry):
    def find(self, handle: int) -> Any:
        if handle > THREAD_STREAM:
            return self._objects.get(handle)
        state = enter()
        if handle == THREAD_STREAM:
            return state.own_stream()
        return state.stream if state.stream.is_null else state.device.null_stream

    def handle(self, target: Any) -> int:
        return 0 if target.is_null else Registry.handle(self, target)


class Devices(Registry):
    """A device's handle is its ordinal."""

    def find(self, handle: int) -> Any:
        present = process.devices()
        return present[handle] if 0 <= handle < len(present) else None

    def handle(self, target: Any) -> int:
        ordinal: int = target.ordinal
        return ordinal
