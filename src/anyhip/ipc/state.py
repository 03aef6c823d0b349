"""What a process that shares anything sets up once, and the upkeep that its calls then do."""

from __future__ import annotations

from functools import cache, partial

from anyhip.base.errors import FaultError
from anyhip.base.lock import Lock
from anyhip.ipc import ledger
from anyhip.ipc.bindings import Alarm
from anyhip.ipc.exporter import Exporter
from anyhip.ipc.handles import Handle
from anyhip.ipc.ledger import Hold
from anyhip.ipc.mappings import mapping_cache
from anyhip.memory.device import memory_of
from anyhip.runtime import finalizers, process
from anyhip.runtime.device import Device

_lock = Lock()
_exporter: Exporter | None = None
_alarms: dict[Device, Alarm] = {}


def exporter() -> Exporter:
    """This process's exporter, which the first call starts."""
    global _exporter
    if _exporter is None:
        _listen()
        with _lock:
            if _exporter is None:
                _exporter = Exporter()
    return _exporter


def exporter_if_started() -> Exporter | None:
    return _exporter


def is_own(handle: Handle) -> bool:
    return _exporter is not None and handle.owner == _exporter.owner


def open_cell(handle: Handle) -> Hold:
    _listen()
    finalizers.drain_finished()
    ledger.close_useless()
    return ledger.open_cell(handle)


def alarm(device: Device) -> Alarm:
    """Raising it makes the device's next synchronization or query fail."""
    return _alarms[device]


def lost() -> FaultError:
    return FaultError(
        "the process that recorded a shared event, or was writing shared memory, ended before "
        "its work did, or its GPU faulted. What that work should have written is incomplete"
    )


@cache
def _listen() -> None:
    for device in process.devices():
        mine = Alarm()
        if _alarms.setdefault(device, mine) is mine:
            device.add_fault_source(partial(_raise_fault, mine))
            device.on_synchronize.append(_synchronized)
            memory_of(device).on_shortage.append(_short)


def _raise_fault(alarm: Alarm) -> None:
    if alarm.take():
        raise lost()


def _synchronized() -> None:
    if _exporter is not None:
        _exporter.sweep()
        finalizers.drain()
    ledger.close_useless()


def _short() -> None:
    finalizers.drain_finished()
    mapping_cache.close_idle()
    if _exporter is not None:
        _exporter.sweep(fully=True)
