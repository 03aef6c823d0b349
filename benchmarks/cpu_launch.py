"""What the CPU device's queues cost: launches beside PoCL, and copies and fills beside NumPy.

Targets: an empty launch from Python within 1.5 µs in a batch, and its round trip within half of
PoCL's. PoCL is driven from C, which needs Debian's pocl-opencl-icd and ocl-icd-opencl-dev.
Every time includes the wait for the work to finish.
"""

import ctypes
import os
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from gpu_launch import Case, compare

import anyhip as hip

BATCH, TRIPS = 2000, 100
MEBIBYTES = 128


def load_pocl() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        library, source = Path(folder, "peer.so"), Path(__file__).with_suffix(".c")
        command = ["cc", "-O2", "-shared", "-fPIC", source, "-o", library, "-lOpenCL"]
        subprocess.run(command, check=True)
        peer = ctypes.CDLL(str(library))
    peer.set_up.restype = ctypes.c_char_p
    peer.run.argtypes = [ctypes.c_int, ctypes.c_int, ctypes.c_size_t, ctypes.c_size_t]
    version = peer.set_up()
    if version is None:
        raise SystemExit("PoCL is not installed")
    print(" ".join(version.decode().split()[:2]))
    return peer


def settled(function, *arguments) -> Case:
    """After each timing, the threads of one side go to sleep before the other side starts."""
    return partial(function, *arguments), partial(time.sleep, 0.001)


def launches(stream: hip.Stream) -> None:
    pocl, nothing = load_pocl(), hip.compile("__global__ void nothing() {}").kernel("nothing")

    def theirs(*arguments: int) -> None:
        if error := pocl.run(*arguments):
            raise SystemExit(f"OpenCL error {error}")

    def ours(count: int, at_once: int, blocks: int, threads: int) -> None:
        for _ in range(count // at_once):
            for _ in range(at_once):
                nothing[blocks, threads]()
            stream.synchronize()

    for shape in (1, 1), (64, 256):
        for count, at_once, how in (BATCH, BATCH, "in a batch"), (TRIPS, 1, "and a wait"):
            cases = {
                "PoCL from C": settled(theirs, count, at_once, *shape),
                "anyhip from Python": settled(ours, count, at_once, *shape),
            }
            compare(f"An empty launch of {shape[0]} x {shape[1]} threads {how}", cases, count)

    def scattered(streams: list[hip.Stream]) -> None:
        for _ in range(BATCH // len(streams)):
            for each in streams:
                nothing[1, 1, 0, each]()
        for each in streams:
            each.synchronize()

    cases = {
        f"over {count}": settled(scattered, [hip.Stream(blocking=False) for _ in range(count)])
        for count in (1, 2, 10, 1000)
    }
    compare("An empty launch in a batch that is dealt out over streams", cases, BATCH)


def transfers(stream: hip.Stream) -> None:
    host = [np.ones(MEBIBYTES << 20, "u1") for _ in range(2)]
    target, source = map(hip.array, host)

    def waited(function, argument) -> None:
        function(argument)
        stream.synchronize()

    for title, theirs, ours in [
        ("copy", settled(np.copyto, *host), settled(waited, target.copy_from, source)),
        ("fill", settled(host[0].fill, 2), settled(waited, target.fill, 2)),
    ]:
        compare(
            f"A {title} of {MEBIBYTES} MiB, per MiB", {"NumPy": theirs, "anyhip": ours}, MEBIBYTES
        )


def main() -> None:
    os.environ["ANYHIP_DEVICES"] = "cpu"
    properties = hip.Device(0).properties
    print(f"{properties.name}, {properties.multiprocessors} cores")
    with hip.Stream() as stream:
        launches(stream)
        transfers(stream)


if __name__ == "__main__":
    main()
