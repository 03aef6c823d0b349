"""Bilinear sampling: on the CPU beside plain loads and a plain loop, on a GPU beside nvcc.

    ANYHIP_DEVICES=cpu python benchmarks/textures.py
    ANYHIP_DEVICES=cuda:0 python benchmarks/textures.py

Each time is the best of several runs. On the CPU it is the CPU time of all threads.
"""

import ctypes
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import anyhip as hip
from anyhip.compiler.frontend.compiling import compile_source
from anyhip.runtime.module import Module

KERNELS = Path(__file__).parent / "kernels"
SIDE, BLOCK, RUNS = 2048, (32, 8), 30


def cpu_milliseconds(run):
    start = time.process_time()
    run()
    hip.synchronize()
    return 1e3 * (time.process_time() - start)


def gpu_milliseconds(run):
    stream = hip.current_stream()
    run()  # Keeps the GPU busy while the others are queued.
    start = stream.record(timing=True)
    for _ in range(20):
        run()
    end = stream.record(timing=True)
    end.synchronize()
    return end.milliseconds_since(start) / 20


def main(folder):
    on_gpu = hip.Device(0).properties.kind != "cpu"
    host = np.random.default_rng(1).random((SIDE, SIDE), "f4")
    image, texture = hip.array(host), hip.Texture(host, filter="linear")
    bundle, runs = compile_source((KERNELS / "textures.cu").read_text()), {}

    def add(title, module, name):
        kernel = hip.Kernel(module.kernel(name), bundle.kernels[name], prints=False)
        out = hip.empty(host.shape, "f4")
        launch = kernel[(SIDE // BLOCK[0], SIDE // BLOCK[1]), BLOCK]
        runs[title] = partial(launch, texture, image, SIDE, out), out

    add("tex2D", Module(bundle, None), "by_texture")
    add("a kernel of plain loads", Module(bundle, None), "by_loads")
    if on_gpu:
        build = ["nvcc", "-O3", "-arch=native", "-cubin", KERNELS / "textures.cu"]
        subprocess.run([*build, "-o", folder / "built"], check=True)
        add("tex2D, built by nvcc", Module((folder / "built").read_bytes(), None), "by_texture")
    else:
        build = ["g++", "-O3", "-march=native", "-ffast-math", "-shared", "-fPIC"]
        subprocess.run([*build, KERNELS / "textures_loop.cpp", "-o", folder / "built"], check=True)
        loop, out = ctypes.CDLL(str(folder / "built")).by_loop, np.empty_like(host)
        runs["a plain loop, by g++"] = partial(loop, host.ctypes, SIDE, out.ctypes), out
    measure = gpu_milliseconds if on_gpu else cpu_milliseconds
    rounds = [[measure(run) for run, _ in runs.values()] for _ in range(RUNS)]
    best = np.min(rounds, axis=0)
    print(f"{hip.Device(0).name}, {SIDE} x {SIDE} floats\n{'':26}{'ms':>8}{'tex2D / it':>12}")
    for (title, (_, out)), milliseconds in zip(runs.items(), best, strict=True):
        assert np.allclose(out, runs["tex2D"][1], atol=0.02), title
        print(f"{title:26}{milliseconds:8.3f}{best[0] / milliseconds:12.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
