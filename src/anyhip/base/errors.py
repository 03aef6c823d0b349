"""Exceptions. Each carries the HIP code that the C API returns for it."""

from __future__ import annotations

from anyhip.base.status import Status as Status


class Error(Exception):
    """A failed call. The message names the cause and, where there is one, the remedy."""

    status: Status = Status.hipErrorUnknown

    def __init__(self, message: str, status: Status | None = None) -> None:
        super().__init__(message)
        if status is not None:
            self.status = status

    def __str__(self) -> str:
        return f"{self.args[0]} [{self.status.name}]"


class InvalidValueError(Error, ValueError):
    """An argument, handle or setting that the call cannot take. Nothing was changed."""

    status = Status.hipErrorInvalidValue


class ArgumentError(Error, TypeError):
    """A kernel argument of the wrong kind, or the wrong number of them."""

    status = Status.hipErrorInvalidValue


class OutOfMemoryError(Error, MemoryError):
    """The device, the pool or the address space has no room for the request."""

    status = Status.hipErrorOutOfMemory


class CompileError(Error):
    """Source that does not compile. The message is the compiler's log."""

    status = Status.hipErrorInvalidSource


class DeviceError(Error):
    """A device is missing or unusable, or its driver refused a call."""

    status = Status.hipErrorInvalidDevice


class FaultError(Error):
    """Work that was submitted earlier failed while it ran."""

    status = Status.hipErrorLaunchFailure
    made = 0  # How many there have been, which tells whether a test has seen its fault.

    def __init__(self, message: str, status: Status | None = None) -> None:
        super().__init__(message, status)
        FaultError.made += 1


class CaptureError(Error):
    """A call that stream capture does not allow."""

    status = Status.hipErrorStreamCaptureUnsupported


class NotSupportedError(Error, NotImplementedError):
    """A feature that anyhip, or this device, does not have."""

    status = Status.hipErrorNotSupported


class CompileWarning(UserWarning):
    """What the compiler said of source that it accepted."""
