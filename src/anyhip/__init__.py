"""The HIP GPU runtime, on NVIDIA GPUs and plain CPUs."""

from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from anyhip.api.arrays import (
        Array as Array,
        array as array,
        asarray as asarray,
        empty as empty,
        zeros as zeros,
        zeros_like as zeros_like,
    )
    from anyhip.api.buffers import Buffer as Buffer
    from anyhip.api.devices import (
        Device as Device,
        all_devices as all_devices,
        synchronize as synchronize,
    )
    from anyhip.api.graphs import Graph as Graph, Node as Node
    from anyhip.api.interop.allocator import CuPyAllocator as CuPyAllocator
    from anyhip.api.kernels import Kernel as Kernel
    from anyhip.api.memory_report import (
        MemoryReport as MemoryReport,
        memory_report as memory_report,
    )
    from anyhip.api.modules import Module as Module, compile as compile
    from anyhip.api.pools import Pool as Pool
    from anyhip.api.streams import (
        Event as Event,
        Stream as Stream,
        current_stream as current_stream,
    )
    from anyhip.api.textures import Texture as Texture
    from anyhip.api.timing import Timer as Timer
    from anyhip.base.errors import (
        ArgumentError as ArgumentError,
        CaptureError as CaptureError,
        CompileError as CompileError,
        CompileWarning as CompileWarning,
        DeviceError as DeviceError,
        Error as Error,
        FaultError as FaultError,
        InvalidValueError as InvalidValueError,
        NotSupportedError as NotSupportedError,
        OutOfMemoryError as OutOfMemoryError,
        Status as Status,
    )

    __version__: str

# Names are imported at their first use: C programs and the compiler drivers import this package
# too, and must not pay for NumPy.
_NAMES = {
    "api.arrays": "Array array asarray empty zeros zeros_like",
    "api.buffers": "Buffer",
    "api.devices": "Device all_devices synchronize",
    "api.graphs": "Graph Node",
    "api.interop.allocator": "CuPyAllocator",
    "api.kernels": "Kernel",
    "api.memory_report": "MemoryReport memory_report",
    "api.modules": "Module compile",
    "api.pools": "Pool",
    "api.streams": "Event Stream current_stream",
    "api.textures": "Texture",
    "api.timing": "Timer",
    "base.errors": "ArgumentError CaptureError CompileError CompileWarning DeviceError Error "
    "FaultError InvalidValueError NotSupportedError OutOfMemoryError Status",
}
_HOMES = {name: home for home, names in _NAMES.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return import_module("importlib.metadata").version("anyhip")
        if name not in _HOMES:
            raise AttributeError(f"module 'anyhip' has no attribute {name!r}")
        if _HOMES[name] not in ("base.errors", "api.devices"):
            import_module("anyhip.api.pickling")  # It registers itself with `multiprocessing`.
        value = globals()[name] = getattr(import_module(f"anyhip.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return __all__
