"""Timing work on the device."""

from __future__ import annotations

from anyhip.api.streams import Stream, current_stream


class Timer:
    """Times the work that a `with` block gives to a stream. Only reading the time waits."""

    def __init__(self, stream: Stream | None = None) -> None:
        self._stream = current_stream() if stream is None else stream

    def __enter__(self) -> Timer:
        self._start = self._end = self._stream.record(timing=True)
        return self

    def __exit__(self, *exception: object) -> None:
        self._end = self._stream.record(timing=True)

    @property
    def milliseconds(self) -> float:
        self._end.synchronize()
        return self._end.milliseconds_since(self._start)
