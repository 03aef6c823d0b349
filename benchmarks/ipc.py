"""Sharing between processes, beside torch.multiprocessing and CUDA's own calls on an NVIDIA GPU.

Targets: a hand-over is faster than PyTorch's, a ping-pong takes at most 1.2 times CUDA's, and the
time to open does not grow with the number of earlier exports.
"""

import importlib.util
import multiprocessing
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

SOURCE = Path(__file__).with_suffix(".cu")
SIZES = {"4 KiB": 4 << 10, "4 MiB": 4 << 20, "256 MiB": 256 << 20}
ROUNDS = 60


def library(name):
    """How it makes an array with a first element of some value, and how it reads that element."""
    if name == "anyhip":
        import anyhip as hip

        def make(count, value):
            array = hip.empty(count, "i4")
            array[:1].fill(value)
            return array

        return make, lambda array: int(array[:1].numpy()[0])
    import torch
    import torch.multiprocessing

    def make(count, value):
        tensor = torch.empty(count, dtype=torch.int32, device="cuda")
        tensor[:1].fill_(value)
        return tensor

    return make, lambda tensor: int(tensor[:1].cpu()[0])


def answer(name, arrays, answers):
    make, read = library(name)
    answers.put(read(make(1, 0)))
    while (array := arrays.get()) is not None:
        value = read(array)
        del array
        answers.put(value)


def hand_over(name, arrays, answers):
    """Microseconds from making a new array to the other process's answer: first, and median."""
    make, _ = library(name)
    make(1, 0)
    answers.get(timeout=60)
    figures = {}
    for label, size in SIZES.items():
        times = []
        for value in range(ROUNDS):
            start = perf_counter()
            arrays.put(make(size // 4, value))
            assert answers.get(timeout=20) == value
            times.append((perf_counter() - start) * 1e6)
        figures[f"hand over {label}"] = median(times)
        figures[f"hand over {label}, the first time"] = times[0]
    arrays.put(None)
    return figures


def python_figures(names):
    context = multiprocessing.get_context("spawn")
    queues = {name: (context.Queue(), context.Queue()) for name in names}
    peers = [context.Process(target=answer, args=(name, *queues[name])) for name in names]
    for peer in peers:
        peer.daemon = True
        peer.start()
    for name in names:  # All starting is over before any timing.
        library(name)[0](1, 0)
    for _, answers in queues.values():
        answers.put(answers.get(timeout=60))
    figures = [hand_over(name, *queues[name]) for name in names]
    for peer in peers:
        peer.join(10)
    return figures


def c_figures(program):
    lines = subprocess.run([program], stdout=subprocess.PIPE, text=True).stdout.splitlines()
    return {name: float(time) for name, time in (line.split("\t") for line in lines)}


def show(peer, ours, theirs=None):
    print(f"{'microseconds':44}{'anyhip':>10}{peer if theirs else '':>10}")
    for name, time in ours.items():
        other = (theirs or {}).get(name)
        beside = f"{other:10.1f}{time / other:8.2f}x" if other else ""
        print(f"{name:44}{time:10.1f}{beside}", flush=True)


def main():
    import anyhip as hip

    on_gpu = hip.Device(0).properties.kind == "cuda"
    compilers = {"anyhip": [sys.executable, "-m", "anyhip", "nvcc"]}
    if on_gpu and (nvcc := shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")):
        compilers["cuda"] = [nvcc, "-arch=native"]
    with tempfile.TemporaryDirectory() as folder:
        builds = [
            subprocess.Popen([*compiler, "-O2", SOURCE, "-o", f"{folder}/{name}"])
            for name, compiler in compilers.items()
        ]
        built = [name for name, build in zip(compilers, builds, strict=True) if not build.wait()]
        show("CUDA", *[c_figures(f"{folder}/{name}") for name in built])
    with_torch = on_gpu and importlib.util.find_spec("torch")
    with_torch = with_torch and importlib.import_module("torch").cuda.is_available()
    show("PyTorch", *python_figures(["anyhip", "torch"] if with_torch else ["anyhip"]))


if __name__ == "__main__":
    main()
