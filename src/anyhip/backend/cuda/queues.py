"""Queues, and their dealings with the captures that the driver makes for other libraries."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from cuda.bindings import driver as cu

from anyhip.backend.cuda.bindings import NativeQueue
from anyhip.backend.cuda.gpu import Gpu
from anyhip.backend.seam import Queue
from anyhip.base.commands import Command, Copy, Fill, Launch
from anyhip.base.errors import CaptureError, Status

_BLOCKING = 0  # A stream's flags.


def open_queue(
    gpu: Gpu, priority: int = 0, threaded: bool = False, borrowed: int = 0
) -> NativeQueue:
    queue = NativeQueue(gpu.context(), priority, threaded, borrowed)
    queue.adopter = partial(_adopt_into_capture, gpu)
    return queue


def _adopt_into_capture(gpu: Gpu, queue: NativeQueue, command: Command) -> None:
    has_work = isinstance(command, (Launch, Copy, Fill))
    if not has_work and type(command) is not Command:
        raise CaptureError("another library's capture takes only kernels, copies and fills")
    status, _, graph, *_ = gpu.call(cu.cuStreamGetCaptureInfo, queue.share())
    if status != cu.CUstreamCaptureStatus.CU_STREAM_CAPTURE_STATUS_ACTIVE:
        raise CaptureError(
            "the other library's capture has ended or broken",
            Status.hipErrorStreamCaptureInvalidated,
        )
    gpu.context().keep(int(graph), command)
    if has_work:
        queue.submit(command)


def intercept(gpu: Gpu, queue: Queue | None) -> Callable[[], bool]:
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
