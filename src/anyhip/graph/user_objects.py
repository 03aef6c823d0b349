"""Counted references that tie a program's own resources to graphs (UOBJ-1 to UOBJ-5)."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from anyhip.base.lock import Lock

_lock = Lock()  # Guards every count. Destructors run outside it.


class UserObject:
    """Calls `destroy` once, when its count reaches zero. From then on it ignores every call."""

    def __init__(self, destroy: Callable[[], object], count: int) -> None:
        self._destroy = destroy
        self._count = count

    def retain(self, count: int = 1) -> None:
        with _lock:
            if self._count:
                self._count += count

    def release(self, count: int = 1) -> None:
        with _lock:
            if count > self._count:
                return
            self._count -= count
            if self._count:
                return
        self._destroy()


def retain_each(objects: Iterable[UserObject]) -> None:
    for each in objects:
        each.retain()


def release_each(objects: Iterable[UserObject]) -> None:
    for each in objects:
        each.release()
