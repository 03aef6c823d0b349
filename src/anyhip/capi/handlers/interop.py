"""External semaphores cannot be imported, so none that a call is given can be valid."""

from anyhip.base.errors import InvalidValueError
from anyhip.capi.bridge.structs import Struct
from anyhip.runtime.stream import Stream


def hipWaitExternalSemaphoresAsync(array: int, params: Struct, count: int, stream: Stream) -> None:
    raise InvalidValueError("no external semaphore has been imported")


hipSignalExternalSemaphoresAsync = hipWaitExternalSemaphoresAsync
