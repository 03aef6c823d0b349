"""cuBLASXt's handle. Its calls take any memory, and return when they are done."""

from __future__ import annotations

import ctypes
from typing import TYPE_CHECKING, Any

from anyhip.base.errors import InvalidValueError
from anyhip.capi.bridge import raw
from anyhip.libraries.call import Call
from anyhip.libraries.objects import Object
from anyhip.runtime import process
from anyhip.runtime.current import enter

if TYPE_CHECKING:
    from anyhip.libraries.nvidia import Nvidia, Twin


class Handle(Object):
    """Calls go to the current device's null stream. NVIDIA's library shares them among GPUs."""

    kind = "xt"
    stream_handle = 0

    def __init__(self) -> None:
        super().__init__()
        self.devices = [enter().device]
        self.modes: dict[str, Any] = {"PointerMode": "POINTER_MODE_HOST", "BlockDim": 1024}

    def make_twin(self, nvidia: Nvidia) -> Twin:
        gpus = [each.properties for each in self.devices if not each.properties.host_visible]
        ordinals = [*dict.fromkeys(each.cuda_ordinal for each in gpus)]
        twin = nvidia.create("XtCreate", "XtDestroy")
        listed = (ctypes.c_int * len(ordinals))(*ordinals)
        nvidia.call("XtDeviceSelect", twin, len(ordinals), listed)
        nvidia.call("XtSetBlockDim", twin, self.modes["BlockDim"])
        return twin


def XtCreate(call: Call) -> None:
    call.store("handle", Handle())


def XtDeviceSelect(call: Call) -> None:
    if not (1 <= call.count <= len(process.devices()) and call.devices):
        raise InvalidValueError(f"there is no list of {call.count} devices")
    ordinals = raw.numbers(call.devices, call.count, "i")
    if not all(0 <= each < len(process.devices()) for each in ordinals):
        raise InvalidValueError(f"one of the devices {ordinals} does not exist")
    call.handle.devices = [*map(process.device, ordinals)]
    call.handle.twins.clear()


def XtSetBlockDim(call: Call) -> None:
    if call.size <= 0:
        raise InvalidValueError(f"a block cannot have {call.size} rows")
    call.handle.modes["BlockDim"] = call.size
    call.handle.twins.clear()


def XtGetBlockDim(call: Call) -> None:
    call.store("size", call.handle.modes["BlockDim"])
