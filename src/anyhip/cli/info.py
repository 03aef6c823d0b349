"""`anyhip info`."""

import platform
from collections.abc import Iterable
from importlib import metadata

from anyhip.base.settings import settings
from anyhip.compiler import cache, toolchain
from anyhip.driver import root
from anyhip.runtime import process
from anyhip.runtime.device import Device


def version() -> str:
    try:
        return f"anyhip {metadata.version('anyhip')}"
    except metadata.PackageNotFoundError:
        return "anyhip (not installed)"


def main(arguments: list[str]) -> None:
    hip = root.hip_version().partition("-")[0]
    cuda = "{}.{}".format(*toolchain.CUDA_RELEASE)
    print(f"{version()}: HIP {hip}, CUDA {cuda}, Python {platform.python_version()}")
    clang = toolchain.run([*toolchain.clang(), "-dumpversion"]).data.decode().strip()
    _section("Compiler", [f"clang {clang} at {toolchain.ZIG}"])
    entries, size = cache.usage()
    _section("Cache", [f"{cache.directory()}: {entries} entries, {size / 2**20:.1f} MiB"])
    _section("Settings", (f"{name}={value}" for name, value in settings().values.items()))
    # Last, since opening the devices is what may fail.
    _section("Devices", [*map(_describe, process.devices())] or ["none is visible"])


def _describe(device: Device) -> str:
    facts = device.properties
    return (
        f"{device.ordinal}: {facts.name} ({facts.kind}, {facts.architecture}), "
        f"{facts.memory / 2**30:.1f} GiB, {facts.multiprocessors} multiprocessors, "
        f"warps of {facts.warp_size}"
    )


def _section(title: str, lines: Iterable[str]) -> None:
    print(f"\n{title}", *lines, sep="\n  ", flush=True)
