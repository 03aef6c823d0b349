"""The driver's result codes as exceptions."""

from __future__ import annotations

from anyhip.base.errors import (
    CaptureError,
    DeviceError,
    Error,
    FaultError,
    InvalidValueError,
    NotSupportedError,
    OutOfMemoryError,
    Status,
)

# The results that end a context, as `is_fault` in context.hpp lists them.
_FAULTS = {
    4: ("the driver has shut down, as the process is exiting", Status.hipErrorDeinitialized),
    214: ("the GPU's memory had an uncorrectable error", Status.hipErrorECCNotCorrectable),
    220: ("a link between GPUs had an uncorrectable error", Status.hipErrorLaunchFailure),
    226: ("the GPU contained an error", Status.hipErrorLaunchFailure),
    700: ("a kernel used an illegal address", Status.hipErrorIllegalAddress),
    702: ("a kernel ran past the display's time limit", Status.hipErrorLaunchTimeOut),
    710: ("a kernel failed an assertion", Status.hipErrorAssert),
    714: ("a kernel overran its stack", Status.hipErrorIllegalAddress),
    715: ("a kernel ran an illegal instruction", Status.hipErrorLaunchFailure),
    716: ("a kernel used a misaligned address", Status.hipErrorIllegalAddress),
    717: ("a kernel used an address in the wrong space", Status.hipErrorIllegalAddress),
    718: ("a kernel jumped to an illegal address", Status.hipErrorIllegalAddress),
    719: ("a kernel trapped", Status.hipErrorLaunchFailure),
    721: ("a kernel ended without freeing its tensor memory", Status.hipErrorLaunchFailure),
    810: ("the MPS server ended this process's use of the GPU", Status.hipErrorLaunchFailure),
    911: ("another device that the GPU waited for had an error", Status.hipErrorLaunchFailure),
}
_KINDS: dict[Status, type[Error]] = {
    Status.hipErrorInvalidValue: InvalidValueError,
    Status.hipErrorOutOfMemory: OutOfMemoryError,
    Status.hipErrorNotSupported: NotSupportedError,
    **{status: CaptureError for status in Status if 900 <= status <= 908},
}
# HIP numbers its codes as CUDA does, but for these.
_RENUMBERED = {
    218: Status.hipErrorInvalidImage,
    222: Status.hipErrorInvalidImage,
    800: Status.hipErrorNotSupported,
}


def error_for(result: int, what: str, detail: str = "") -> Error:
    """The exception for a result that is not success. `what` names the work that got it."""
    if result in _FAULTS:
        cause, status = _FAULTS[result]
        return FaultError(f"{cause}. The GPU stays unusable until this process ends", status)
    try:
        status = _RENUMBERED.get(result) or Status(result)
    except ValueError:
        status = Status.hipErrorUnknown
    message = f"the NVIDIA driver refused {what} with CUDA error {result}"
    return _KINDS.get(status, DeviceError)(f"{message}: {detail}" if detail else message, status)
