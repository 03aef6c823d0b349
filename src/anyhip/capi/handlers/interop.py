"""Batches of waits and writes, and external semaphores, of which none can be imported."""

from anyhip.base.commands import Command, WriteValue
from anyhip.base.errors import InvalidValueError
from anyhip.capi import abi
from anyhip.capi.bridge.structs import Struct
from anyhip.capi.handlers.streams import aligned_word, value_wait
from anyhip.runtime.stream import Stream

_WAITS = {abi.hipStreamMemOpWaitValue32: 4, abi.hipStreamMemOpWaitValue64: 8}
_WRITES = {abi.hipStreamMemOpWriteValue32: 4, abi.hipStreamMemOpWriteValue64: 8}
_MAX_BATCH = 256


def hipStreamBatchMemOp(stream: Stream, count: int, first: Struct, flags: int) -> None:
    """A stream's commands are ordered anyway, so a barrier or a flush adds none."""
    if flags or not 0 < count <= _MAX_BATCH:
        raise InvalidValueError(f"a batch has 1 to {_MAX_BATCH} operations, and no flags")
    commands: list[Command] = []
    for each in abi.hipStreamBatchMemOpParams.each_at(first.pointer, count):
        given = each.waitValue  # A write has the same fields.
        size = _WAITS.get(each.operation) or _WRITES.get(each.operation, 0)
        value = given.value if size == 4 else given.value64
        if each.operation in _WAITS:
            commands.append(value_wait(size, stream, given.address, value, given.flags, None))
        elif size:
            commands.append(WriteValue(aligned_word(stream, given.address, size), value, size))
        elif each.operation not in (abi.hipStreamMemOpBarrier, abi.hipStreamMemOpFlushRemoteWrites):
            raise InvalidValueError(f"{each.operation} is not a memory operation")
    for command in commands:
        stream.submit(command)


def hipWaitExternalSemaphoresAsync(array: int, params: Struct, count: int, stream: Stream) -> None:
    raise InvalidValueError("no external semaphore has been imported")


hipSignalExternalSemaphoresAsync = hipWaitExternalSemaphoresAsync
