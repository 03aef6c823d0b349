"""Which devices exist: `ANYHIP_DEVICES`, narrowed by `HIP_VISIBLE_DEVICES` (DBG-10)."""

from __future__ import annotations

import warnings
from typing import NamedTuple

from anyhip.backend.registry import FALLBACK, KINDS
from anyhip.backend.seam import Backend
from anyhip.base.errors import DeviceError, InvalidValueError, NotSupportedError, Status
from anyhip.base.settings import Settings
from anyhip.space.addresses import GRANULARITY

_UNITS = {"": 1, "b": 1}
for _power, _prefix in enumerate("kmgt", 1):
    _UNITS |= {_prefix: 1024**_power, _prefix + "ib": 1024**_power, _prefix + "b": 1000**_power}
_MIN_MEMORY, _MAX_MEMORY = 2 << 20, 1 << 44
_MAX_DEVICES = 64


class Wanted(NamedTuple):
    """One entry of `ANYHIP_DEVICES`."""

    kind: str
    ordinal: int  # The driver's, or 0 for a kind that has none.
    memory: int | None


def parse_devices(text: str) -> list[Wanted]:
    """Read a list such as `cuda:0,cpu@8GiB`."""
    entries = text.split(",")
    try:
        if len(entries) > _MAX_DEVICES:
            raise ValueError(f"{len(entries)} devices are more than the limit of {_MAX_DEVICES}")
        return [_parse_entry(entry.strip()) for entry in entries]
    except ValueError as error:
        raise InvalidValueError(
            f"ANYHIP_DEVICES={text!r}: {error}. Write it like cpu, cpu,cpu@8GiB or cuda:0,cpu"
        ) from None


def _parse_entry(entry: str) -> Wanted:
    name, at, size = (part.strip() for part in entry.lower().partition("@"))
    memory = _parse_size(size) if at else None
    kind, colon, ordinal = name.partition(":")
    if kind in KINDS and (not colon or (KINDS[kind].number and ordinal.isdecimal())):
        return Wanted(kind, int(ordinal or 0), memory)
    raise ValueError(f"{entry!r} is not a device")


def _parse_size(text: str) -> int:
    number = text.rstrip("bgikmt")
    try:
        size = int(float(number) * _UNITS[text[len(number) :]])
    except (ValueError, KeyError, OverflowError):
        raise ValueError(f"{text!r} is not a size") from None
    if not _MIN_MEMORY <= size <= _MAX_MEMORY:
        raise ValueError(f"a device's memory must be from 2MiB to 16TiB, not {text!r}")
    return size - size % _MIN_MEMORY


def parse_visible(text: str, count: int) -> list[int]:
    """The ordinals that a visibility list keeps. As in HIP, it ends at its first bad entry."""
    if not text:
        return list(range(count))
    visible: list[int] = []
    for entry in map(str.strip, text.split(",")):
        if not entry.isdecimal() or len(entry) > 9 or int(entry) >= count:
            break
        if int(entry) not in visible:
            visible.append(int(entry))
    return visible


def open_backends(settings: Settings) -> list[Backend]:
    """A back end for each visible device, in order."""
    wanted = parse_devices(settings.devices) if settings.devices else _default_devices()
    visible = settings.visible_devices
    if not visible and all(entry.kind != "cuda" for entry in wanted):
        visible = settings.cuda_visible_devices  # Among GPUs the driver has applied it already.
    present = parse_visible(settings.rocr_visible_devices, len(wanted))
    kept = [present[ordinal] for ordinal in parse_visible(visible, len(present))]
    return [_open(index, wanted[index]) for index in kept]


def _default_devices() -> list[Wanted]:
    found: list[Wanted] = []
    unusable: list[str] = []
    for name, kind in KINDS.items():
        try:
            for ordinal in range(kind.number() if kind.number else 0):
                try:
                    kind.require_usable(ordinal, GRANULARITY)
                except NotSupportedError as error:
                    unusable.append(error.args[0])
                else:
                    found.append(Wanted(name, ordinal, None))
        except DeviceError as error:
            unusable.append(error.args[0])
    if unusable:
        outcome = "leaves out a GPU" if found else "runs on the CPU"
        devices = ",".join(f"{entry.kind}:{entry.ordinal}" for entry in found) or FALLBACK
        warnings.warn(
            f"anyhip {outcome}: {'; '.join(unusable)}. "
            f"ANYHIP_DEVICES={devices} silences this warning.",
            RuntimeWarning,
            2,
        )
    return found or [Wanted(FALLBACK, 0, None)]


def _open(place: int, wanted: Wanted) -> Backend:
    kind = KINDS[wanted.kind]
    if kind.number is None:
        return kind.open(place, wanted.memory)
    count = kind.number()
    if wanted.ordinal >= count:
        raise DeviceError(
            f"ANYHIP_DEVICES names {wanted.kind}:{wanted.ordinal}, but this process sees {count} "
            f"{kind.noun}. Name one that exists, or {FALLBACK}",
            Status.hipErrorInvalidDevice if count else Status.hipErrorNoDevice,
        )
    try:
        kind.require_usable(wanted.ordinal, GRANULARITY)
    except NotSupportedError as error:
        raise NotSupportedError(f"{error.args[0]}. Change ANYHIP_DEVICES") from None
    return kind.open(wanted.ordinal, wanted.memory)
