"""Modules: one image, loaded on each device when it is first used there."""

from __future__ import annotations

from functools import partial
from typing import Protocol

from anyhip.backend.seam import Code
from anyhip.base.errors import InvalidValueError, Status
from anyhip.base.lock import Lock
from anyhip.base.settings import settings
from anyhip.compiler.bundle import Bundle
from anyhip.compiler.instrument import cover_folder
from anyhip.runtime import finalizers
from anyhip.runtime.device import Device
from anyhip.runtime.kernel import Kernel


class Attachment(Protocol):
    """What a higher layer keeps for a module, such as the memory of its managed variables."""

    def loaded(self, device: Device, code: Code) -> None:
        """Prepare code that no kernel has used yet. If it raises, the load is undone."""

    def unloaded(self, device: Device) -> None:
        """The code is about to go. No pending work uses it."""


class Module:
    """Dropping it unloads it, once its devices are idle. Commands keep it alive till then."""

    def __init__(self, image: Bundle | bytes, attachment: Attachment | None = None) -> None:
        self.image = image
        self.attachment = attachment
        self._lock = Lock()  # Held across loading, which may compile.
        self._codes: dict[Device, Code] = {}
        self._kernels: dict[str, Kernel] = {}
        self._unloaded = False
        if settings().cover and isinstance(image, Bundle):
            cover_folder.add_module(settings().cover, image)

    def __del__(self) -> None:
        for device, code in self._codes.items():
            unload = partial(_unload, device, code, self.attachment)
            finalizers.defer(partial(device.when_idle, unload))

    def image_for(self, device: Device) -> Bundle | bytes:
        """What to load on the device."""
        return self.image

    def code(self, device: Device) -> Code:
        """The module on this device, with its own variables (MOD-5)."""
        code = self._codes.get(device)
        if code is None:
            with self._lock:
                code = self._codes.get(device) or self._load(device)
        return code

    def require_loaded(self) -> None:
        if self._unloaded:
            raise InvalidValueError("the module was unloaded", Status.hipErrorInvalidHandle)

    def _load(self, device: Device) -> Code:
        self.require_loaded()
        code = device.backend.load(self.image_for(device))
        try:
            if self.attachment is not None:
                self.attachment.loaded(device, code)
        except BaseException:
            code.unload()
            raise
        self._codes[device] = code
        return code

    def kernel(self, symbol: str) -> Kernel:
        """The kernel with this mangled name. One of a foreign image is checked at first use."""
        kernel = self._kernels.get(symbol)
        if kernel is None:
            signature = None
            if isinstance(self.image, Bundle):
                self.image.require_bitcode()
                signature = self.image.signature(symbol)
                if signature is None:
                    raise InvalidValueError(
                        f"the module has no kernel {symbol!r}", Status.hipErrorNotFound
                    )
            kernel = self._kernels.setdefault(symbol, Kernel(self, symbol, signature))
        return kernel

    def unload(self) -> None:
        """Wait for the work that may use the code, on every device, and free it (MOD-3)."""
        with self._lock:
            self._unloaded = True
            codes, self._codes = self._codes, {}
        for kernel in list(self._kernels.values()):
            kernel.forget()
        for device, code in codes.items():
            device.drain()
            _unload(device, code, self.attachment)


def _unload(device: Device, code: Code, attachment: Attachment | None) -> None:
    if attachment is not None:
        attachment.unloaded(device)
    code.unload()
