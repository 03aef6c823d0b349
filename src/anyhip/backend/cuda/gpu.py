"""A physical GPU: what its logical devices share, and the way to call the bindings on it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from cuda.bindings import driver as cu

from anyhip.backend.cuda import bindings
from anyhip.backend.cuda.results import error_for
from anyhip.base.errors import InvalidValueError, NotSupportedError
from anyhip.base.lock import Lock

Call = Callable[..., tuple[Any, ...]]

_ABI_VERSION = 12000
_HEAP = cu.CUlimit.CU_LIMIT_MALLOC_HEAP_SIZE
_MAX_HEAP_SLACK = 1 << 30

_lock = Lock()  # Guards `_gpus`, and the retaining of contexts.
_gpus: dict[int, Gpu] = {}


def ask(function: Call, *arguments: object) -> Any:
    """Make a driver call that needs no context, and return its output."""
    return _output(function, function(*arguments))


def _output(function: Call, answer: tuple[Any, ...]) -> Any:
    if answer[0]:
        raise error_for(int(answer[0]), function.__name__)
    return answer[1] if len(answer) == 2 else answer[1:]


def open_gpu(ordinal: int) -> Gpu:
    with _lock:
        if not _gpus:
            ask(cu.cuInit, 0)
            find, _ = ask(cu.cuGetProcAddress, b"cuGetProcAddress", _ABI_VERSION, 0)
            bindings.bind(int(find))
        if ordinal not in _gpus:
            _gpus[ordinal] = Gpu(ordinal)
        return _gpus[ordinal]


def one_in_use(preferred: Gpu) -> Gpu:
    """A GPU for a call that any context may make: if possible, one that has its context."""
    with _lock:
        return next((gpu for gpu in (preferred, *_gpus.values()) if gpu._context.handle), preferred)


class Gpu:
    """Its primary context, which takes a tenth of a second and memory, waits for the first use."""

    def __init__(self, ordinal: int) -> None:
        self.ordinal = ordinal
        self.device = ask(cu.cuDeviceGet, ordinal)
        self.heaps: dict[object, int] = {}  # The heap size of each logical device.
        self._context = bindings.Context()
        self.raise_fault = self._context.raise_fault
        # Under WSL2, for one, the GPU finds registered memory at addresses of its own.
        self.uses_host_addresses = bool(self.attribute("CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM"))

    def attribute(self, name: str) -> int:
        attribute = getattr(cu.CUdevice_attribute, "CU_DEVICE_ATTRIBUTE_" + name)
        return int(ask(cu.cuDeviceGetAttribute, attribute, self.device))

    def context(self) -> bindings.Context:
        context = self._context
        if not context.handle:
            with _lock:
                if not context.handle:
                    context.handle = int(ask(cu.cuDevicePrimaryCtxRetain, self.device))
        return context

    def attempt(self, function: Call, *arguments: object) -> tuple[Any, ...]:
        """Make a driver call in the context. Returns its result code and then its outputs."""
        context = self.context()
        answer = context.call(function, arguments)
        if answer[0]:
            context.screen(int(answer[0]))
        return answer

    def call(self, function: Call, *arguments: object) -> Any:
        """Make a driver call in the context, and return its output."""
        return _output(function, self.attempt(function, *arguments))

    def dispose(self, function: Call, *arguments: object) -> None:
        """`call`, for freeing something: an ended context has nothing left to free."""
        answer = (
            self.attempt(function, *arguments) if self._context.handle else function(*arguments)
        )
        _output(function, (self._context.screen(int(answer[0])),))

    def translate_with(self, function: Callable[[int], int]) -> None:
        """Have fills and writes of values pass their target through the function."""
        self._context.translate = function

    def set_heap_size(self, device: object, size: int) -> None:
        if self._context.handle and device in self.heaps:
            self._grow_heap(sum(self.heaps.values()) - self.heaps[device] + size)
        self.heaps[device] = size

    def prepare_heap(self) -> None:
        """Ask for the logical devices' heaps. If another library has fixed the size, that stays."""
        try:
            self._grow_heap(sum(self.heaps.values()))
        except NotSupportedError:
            return

    def _grow_heap(self, size: int) -> None:
        # The driver's limit includes its own bookkeeping, while ours is a guarantee (HEAP-1).
        limit = size + min(size, _MAX_HEAP_SLACK)
        if limit <= self.call(cu.cuCtxGetLimit, _HEAP):
            return
        try:
            self.call(cu.cuCtxSetLimit, _HEAP, limit)
        except InvalidValueError as error:
            raise NotSupportedError(
                "an NVIDIA GPU's heap cannot grow once a kernel has used it: set its size first"
            ) from error
