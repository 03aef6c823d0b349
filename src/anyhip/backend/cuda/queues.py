"""Queues, and their dealings with the captures that the driver makes for other libraries."""

from __future__ import annotations

from collections.abc import Callable

from cuda.bindings import driver as cu

from anyhip.backend.cuda.gpu import Gpu
from anyhip.backend.cuda.native import NativeQueue
from anyhip.backend.seam import Queue
from anyhip.base.commands import Command, Copy, Fill, Launch
from anyhip.base.errors import CaptureError, Status

_BLOCKING = 0  # A stream's flags.


class CudaQueue(NativeQueue):
    def __init__(self, gpu: Gpu, priority: int = 0, threaded: bool = False, borrowed: int = 0):
        super().__init__(gpu.context(), priority, threaded, borrowed)
        self._gpu = gpu

    def adopt_into_capture(self, command: Command) -> None:
        has_work = isinstance(command, (Launch, Copy, Fill))
        if not has_work and type(command) is not Command:
            raise CaptureError("another library's capture takes only kernels, copies and fills")
        status, _, graph, *_ = self._gpu.call(cu.cuStreamGetCaptureInfo, self.share())
        if status != cu.CUstreamCaptureStatus.CU_STREAM_CAPTURE_STATUS_ACTIVE:
            raise CaptureError(
                "the other library's capture has ended or broken",
                Status.hipErrorStreamCaptureInvalidated,
            )
        self._gpu.context().keep(int(graph), command)
        if has_work:
            self.submit(command)


def trap(gpu: Gpu, queue: Queue | None) -> Callable[[], bool]:
    """Have the driver capture a stream. Work on the default stream breaks a blocking one's."""
    stream = gpu.call(cu.cuStreamCreate, _BLOCKING) if queue is None else queue.share()
    gpu.call(cu.cuStreamBeginCapture, stream, cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED)

    def end() -> bool:
        broken, graph = gpu.attempt(cu.cuStreamEndCapture, stream)
        if queue is None:
            gpu.dispose(cu.cuStreamDestroy, stream)
        if broken:
            return True
        _, nodes = gpu.call(cu.cuGraphGetNodes, graph)
        gpu.dispose(cu.cuGraphDestroy, graph)
        return bool(nodes)

    return end
