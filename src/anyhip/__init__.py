"""The HIP GPU runtime, on NVIDIA GPUs and plain CPUs."""

from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from anyhip.arrays import (
        Array as Array,
        array as array,
        asarray as asarray,
        empty as empty,
        zeros as zeros,
    )
    from anyhip.base.errors import (
        ArgumentError as ArgumentError,
        CaptureError as CaptureError,
        CompileError as CompileError,
        DeviceError as DeviceError,
        Error as Error,
        FaultError as FaultError,
        InvalidValueError as InvalidValueError,
        NotSupportedError as NotSupportedError,
        OutOfMemoryError as OutOfMemoryError,
        Status as Status,
    )
    from anyhip.buffers import Buffer as Buffer
    from anyhip.devices import (
        Device as Device,
        all_devices as all_devices,
        synchronize as synchronize,
    )
    from anyhip.graphs import Graph as Graph, Node as Node
    from anyhip.interop.allocator import CuPyAllocator as CuPyAllocator
    from anyhip.kernels import Kernel as Kernel
    from anyhip.modules import Module as Module, compile as compile
    from anyhip.pools import Pool as Pool
    from anyhip.report import MemoryReport as MemoryReport, memory_report as memory_report
    from anyhip.streams import Event as Event, Stream as Stream, current_stream as current_stream

# Names are imported at their first use: C programs and the compiler drivers import this package
# too, and must not pay for NumPy.
_NAMES = {
    "arrays": "Array array asarray empty zeros",
    "base.errors": "ArgumentError CaptureError CompileError DeviceError Error FaultError "
    "InvalidValueError NotSupportedError OutOfMemoryError Status",
    "buffers": "Buffer",
    "devices": "Device all_devices synchronize",
    "graphs": "Graph Node",
    "interop.allocator": "CuPyAllocator",
    "kernels": "Kernel",
    "modules": "Module compile",
    "pools": "Pool",
    "report": "MemoryReport memory_report",
    "streams": "Event Stream current_stream",
}
_HOMES = {name: home for home, names in _NAMES.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'anyhip' has no attribute {name!r}")
        if _HOMES[name] not in ("base.errors", "devices"):
            import_module("anyhip.reducers")  # It registers itself with `multiprocessing`.
        value = globals()[name] = getattr(import_module(f"anyhip.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return __all__
