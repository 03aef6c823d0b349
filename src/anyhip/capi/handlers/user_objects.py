"""User objects. A dead one has no handle, and calls on it do nothing (UOBJ-3)."""

from __future__ import annotations

from anyhip.base.errors import InvalidValueError
from anyhip.capi import abi
from anyhip.capi.bridge import handles, raw
from anyhip.graph.model import Graph
from anyhip.graph.user_objects import UserObject

_MOST = (1 << 31) - 1


def hipUserObjectCreate(pointer: int, destructor: int, count: int, flags: int) -> UserObject:
    if not destructor or flags != abi.hipUserObjectNoDestructorSync:
        raise InvalidValueError(
            "a user object needs a destructor and hipUserObjectNoDestructorSync"
        )

    def destroy() -> None:
        handles.user_objects.remove(made)
        raw.call(destructor, pointer)

    made = UserObject(destroy, _counted(count))
    return made


def hipUserObjectRetain(handle: int, count: int) -> None:
    if held := _find(handle, count):
        held.retain(count)


def hipUserObjectRelease(handle: int, count: int) -> None:
    if held := _find(handle, count):
        held.release(count)


def hipGraphRetainUserObject(graph: Graph, handle: int, count: int, flags: int) -> None:
    if flags not in (0, abi.hipGraphUserObjectMove):
        raise InvalidValueError(f"{flags:#x} is not a way to retain a user object")
    if held := _find(handle, count):
        graph.retain(held, count, move=bool(flags))


def hipGraphReleaseUserObject(graph: Graph, handle: int, count: int) -> None:
    if held := _find(handle, count):
        graph.release(held, count)


def _find(handle: int, count: int) -> UserObject | None:
    _counted(count)
    if not handle:
        raise InvalidValueError("the user object is null")
    held: UserObject | None = handles.user_objects.find(handle)
    return held


def _counted(count: int) -> int:
    if not 1 <= count <= _MOST:
        raise InvalidValueError(f"a count of references is from 1 to {_MOST}, not {count}")
    return count
