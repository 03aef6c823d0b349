"""Copies between pageable memory and an NVIDIA GPU, beside the driver, CuPy and PyTorch.

Targets: at 256 MiB, uploads 3 times and downloads 2 times faster than CuPy's and PyTorch's; no size
from 4 KiB up slower than the driver. A download fills a new NumPy array, as the libraries' do.
Each takes several copies in a row: the peers share the driver's buffers, so single copies in turn
would find those in the cache and only anyhip's cold.
"""

from functools import partial
from importlib.util import find_spec

import numpy as np
from cuda.bindings import driver
from gpu_launch import compare

import anyhip as hip
from anyhip.space.budget import format_size

SIZES = 4 << 10, 64 << 10, 256 << 10, 1 << 20, 4 << 20, 16 << 20, 256 << 20


def with_driver(data):
    _, address = driver.cuMemAlloc(data.size)

    def upload():
        driver.cuMemcpyHtoD(address, data.ctypes.data, data.size)
        driver.cuStreamSynchronize(0)

    def download():
        result = np.empty_like(data)
        driver.cuMemcpyDtoH(result.ctypes.data, address, data.size)
        return result

    return upload, download


def with_anyhip(data):
    array, stream = hip.empty(data.size, "u1"), hip.current_stream()
    return lambda: (array.copy_from(data), stream.synchronize()), array.numpy


def with_cupy(data):
    import cupy

    array, stream = cupy.empty(data.size, "u1"), cupy.cuda.get_current_stream()
    return lambda: (array.set(data), stream.synchronize()), array.get


def with_torch(data):
    import torch

    source, tensor = torch.from_numpy(data), torch.empty(data.size, dtype=torch.uint8, device=0)
    return lambda: tensor.copy_(source), lambda: tensor.cpu().numpy()


def repeat(copy, count):
    for _ in range(count):
        copy()


def main():
    ways = {"the driver": with_driver, "anyhip": with_anyhip}
    ways |= {"CuPy": with_cupy} if find_spec("cupy") else {}
    ways |= {"PyTorch": with_torch} if find_spec("torch") else {}
    hip.zeros(1, "u1").numpy()  # It leaves the context current for the driver's own calls.
    for size in SIZES:
        data = np.frombuffer(bytearray(np.random.default_rng(0).bytes(size)), "u1")
        copies = {name: way(data) for name, way in ways.items()}
        for upload, download in copies.values():
            upload()
            assert np.array_equal(download(), data)
        for index, what in enumerate(["Uploading", "Downloading"]):
            count, rounds = (1, 5) if size > 1 << 25 else (10, 21)
            cases = {
                name: (partial(repeat, two[index], count), int) for name, two in copies.items()
            }
            compare(f"{what} {format_size(size)}", cases, count, rounds)


if __name__ == "__main__":
    main()
