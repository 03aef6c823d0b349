"""What a C call returns for an exception. None crosses into C."""

from __future__ import annotations

import sys
from _thread import _local
from functools import lru_cache

from anyhip.base.errors import CompileError, Error, Status
from anyhip.capi import abi

STATUS_TYPES = "hipError_t", "cudaError_t", "CUresult"

_thread = _local()


class Failure(Exception):
    """The call returns `code`, after storing `outputs` as it would a handler's results."""

    def __init__(self, code: int, *outputs: object, reason: str = "") -> None:
        super().__init__(reason)
        self.code = code
        self.outputs = outputs


def failed(call: str, result_type: str, error: BaseException) -> int:
    """The result that reports the error, for a call with this type of result."""
    _thread.reason = str(error.args[0]) if error.args else ""
    if isinstance(error, Error):
        status = error.status
        if isinstance(error, CompileError) and result_type in STATUS_TYPES:
            _say_once(_thread.reason)
    elif isinstance(error, MemoryError):
        status = Status.hipErrorOutOfMemory
    else:
        status = Status.hipErrorUnknown
        if not isinstance(error, Failure):
            _report(call, error)
    if result_type not in (*STATUS_TYPES, "hiprtcResult", "nvrtcResult"):
        return -1 if result_type == "int" else 0
    if isinstance(error, Failure):
        return error.code
    if result_type in STATUS_TYPES:
        return status
    return {
        Status.hipErrorOutOfMemory: abi.HIPRTC_ERROR_OUT_OF_MEMORY,
        Status.hipErrorInvalidValue: abi.HIPRTC_ERROR_INVALID_INPUT,
    }.get(status, abi.HIPRTC_ERROR_INTERNAL_ERROR)


def take_reason() -> str:
    """Why this thread's latest failed call failed, once."""
    reason: str = _thread.__dict__.pop("reason", "")
    return reason


@lru_cache
def _say_once(log: str) -> None:
    """A kernel is lowered at its first launch, where a code alone could not name the line."""
    print(f"anyhip: {log}", file=sys.stderr)


def _report(call: str, error: BaseException) -> None:
    if isinstance(error, KeyboardInterrupt):
        # Ctrl-C cannot pass through the C caller, so Python gets it again after the return.
        from _thread import interrupt_main, start_new_thread

        start_new_thread(interrupt_main, ())
        return
    print(f"anyhip: {call} met an unexpected error", file=sys.stderr)
    sys.__excepthook__(type(error), error, error.__traceback__)
