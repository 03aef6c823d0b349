"""Sharing between processes."""

from __future__ import annotations

from anyhip.backend.seam import Access
from anyhip.base.errors import InvalidValueError, Status
from anyhip.capi import abi
from anyhip.capi.bridge import raw
from anyhip.ipc import exports, imports, pools, state
from anyhip.ipc.events import SharedEvent
from anyhip.ipc.handles import Handle, Subject
from anyhip.memory.pool.pool import MemoryPool
from anyhip.runtime import capturing
from anyhip.runtime.current import enter
from anyhip.runtime.event import Event


def hipIpcGetMemHandle(address: int) -> abi.hipIpcMemHandle_t:
    return abi.hipIpcMemHandle_t(reserved=exports.export(address).pack(Subject.MEMORY))


def hipIpcOpenMemHandle(given: abi.hipIpcMemHandle_t, flags: int) -> int:
    if flags != abi.hipIpcMemLazyEnablePeerAccess:
        raise InvalidValueError(f"the flags must be hipIpcMemLazyEnablePeerAccess, not {flags:#x}")
    handle = _foreign(given.reserved, Subject.MEMORY)
    capturing.guard_unsafe("hipIpcOpenMemHandle")
    block = imports.open_block(handle, imports.Way.HANDLE)
    try:
        block.mapping.grant(enter().device, Access.READ_WRITE)
    except BaseException:
        block.close()
        raise
    return block.address


def hipIpcCloseMemHandle(address: int) -> None:
    block = imports.block_at(address)
    capturing.guard_unsafe("hipIpcCloseMemHandle")
    block.close()


def hipIpcGetEventHandle(event: Event) -> abi.hipIpcEventHandle_t:
    if not isinstance(event, SharedEvent):
        raise InvalidValueError(
            "the event was created without hipEventInterprocess",
            Status.hipErrorInvalidConfiguration,
        )
    return abi.hipIpcEventHandle_t(reserved=event.handle.pack(Subject.EVENT))


def hipIpcOpenEventHandle(given: abi.hipIpcEventHandle_t) -> Event:
    return SharedEvent(enter().device, False, _foreign(given.reserved, Subject.EVENT))


def _foreign(data: bytes, subject: Subject) -> Handle:
    handle = Handle.unpack(data, subject)
    if state.is_own(handle):
        raise InvalidValueError(
            "a handle cannot be opened by the process that made it", Status.hipErrorInvalidContext
        )
    return handle


def hipMemPoolExportToShareableHandle(
    output: int, pool: MemoryPool, handle_type: int, flags: int
) -> None:
    _require_descriptor(handle_type, flags)
    if not (output and pool.handle_types & handle_type):
        raise InvalidValueError("it needs an output, and a pool that was created for descriptors")
    raw.write_numbers(output, [pools.export_pool(pool)], "i")


def hipMemPoolImportFromShareableHandle(given: int, handle_type: int, flags: int) -> MemoryPool:
    _require_descriptor(handle_type, flags)
    # Programs keep the `int` in wider variables, of which the export set only the lower half.
    return pools.import_pool(given & 0xFFFFFFFF or -1)


def _require_descriptor(handle_type: int, flags: int) -> None:
    if handle_type != abi.hipMemHandleTypePosixFileDescriptor or flags:
        raise InvalidValueError("a pool is shared as hipMemHandleTypePosixFileDescriptor, flags 0")


def hipMemPoolExportPointer(address: int) -> abi.hipMemPoolPtrExportData:
    handle = pools.export_pointer(address)
    return abi.hipMemPoolPtrExportData(reserved=handle.pack(Subject.POOL_POINTER))


def hipMemPoolImportPointer(pool: MemoryPool, given: abi.hipMemPoolPtrExportData) -> int:
    if not isinstance(pool, pools.ImportedPool):
        raise InvalidValueError("pointers are imported through an imported pool")
    return pool.open(Handle.unpack(given.reserved, Subject.POOL_POINTER)).address
