"""GEMM and FFT through anyhip, beside direct calls of the libraries beneath.

Targets: on the CPU, a large call within 1.1 times the direct one, and a tiny one within 10 µs more.
On NVIDIA, within 1.05 times cuBLAS. C functions are called through ctypes on both sides, and every
time includes the wait for the work.
"""

import ctypes
import time
from ctypes import byref, c_float, c_int, c_void_p
from functools import partial

import numpy as np
import scipy.fft
from gpu_launch import Case, compare

import anyhip as hip
from anyhip.capi import library
from anyhip.libraries.call import find_routine

OURS = ctypes.CDLL(library.path())
ONE, ZERO = byref(c_float(1)), byref(c_float(0))
KINDS = {"complex": (0x29, "c8", scipy.fft.fft), "real": (0x2A, "f4", scipy.fft.rfft)}


def repeated(call, count: int, wait=int) -> Case:
    def run() -> None:
        for _ in range(count):
            call()
        wait()

    if hip.Device().properties.kind != "cpu":
        return run, int
    # Each side's threads go to sleep before the other side starts.
    return run, partial(time.sleep, 0.001 if count > 1 else 0.2)


def checked(function, *arguments):
    call = partial(function, *arguments)
    assert call() == 0
    return call


def sgemm(create, function, n: int, arrays: list[hip.Array]):
    handle, (a, b, c) = c_void_p(), [c_void_p(each.address) for each in arrays]
    checked(create, byref(handle))
    return checked(function, handle, 0, 0, n, n, n, ONE, a, n, b, n, ZERO, c, n)


def direct_sgemm(device: hip.Device, n: int, arrays: list[hip.Array]) -> tuple:
    """The call, and what waits for it."""
    if device.properties.kind == "cpu":
        size, (a, b, c) = byref(c_int(n)), [c_void_p(each.address) for each in arrays]
        function = ctypes.CFUNCTYPE(None)(find_routine("sgemm"))
        function.argtypes = None
        arguments = b"N", b"N", size, size, size, ONE, a, size, b, size, ZERO, c, size
        return partial(function, *arguments), int
    from cuda.pathfinder import load_nvidia_dynamic_lib

    theirs = ctypes.CDLL(load_nvidia_dynamic_lib("cublas").abs_path)
    call = sgemm(theirs.cublasCreate_v2, theirs.cublasSgemm_v2, n, arrays)
    return call, ctypes.CDLL("libcuda.so.1").cuCtxSynchronize


def products(device: hip.Device, n: int, count: int, rounds: int) -> None:
    arrays = [hip.array(np.ones((n, n), "f4")) for _ in range(3)]
    ours = sgemm(OURS.anyhip_cublasCreate, OURS.anyhip_cublasSgemm, n, arrays)
    hip.synchronize()
    call, wait = direct_sgemm(device, n, arrays)
    cases = {
        "direct": repeated(call, count, wait),
        "anyhip": repeated(ours, count, hip.synchronize),
    }
    compare(f"SGEMM of {n} x {n}", cases, count, rounds)
    assert (arrays[2].numpy() == n).all()


def transforms(device: hip.Device, kind: str, n: int, batch: int, count: int, rounds: int) -> None:
    code, element, function = KINDS[kind]
    values, plan = np.ones((batch, n), element), c_int()
    source, target = hip.array(values), hip.array(function(values) * 0)
    checked(OURS.anyhip_cufftPlan1d, byref(plan), n, code, batch)
    addresses = c_void_p(source.address), c_void_p(target.address)
    ours = checked(OURS.anyhip_cufftXtExec, plan, *addresses, -1)
    cores = device.properties.multiprocessors if batch > 1 else 1
    direct = partial(function, values, workers=cores)
    cases = {"direct": repeated(direct, count), "anyhip": repeated(ours, count, hip.synchronize)}
    compare(f"{batch} {kind} transforms of {n} points", cases, count, rounds)
    assert (target.numpy()[:, 0] == n).all()


def main() -> None:
    for device in hip.all_devices():
        print(f"\n{device.properties.name}")
        with device:
            is_cpu = device.properties.kind == "cpu"
            products(device, 2048 if is_cpu else 4096, 1, 9)
            products(device, 4, 500, 50)
            if is_cpu:
                transforms(device, "complex", 4096, 1024, 1, 9)
                transforms(device, "real", 4096, 1024, 1, 9)
                transforms(device, "complex", 16, 1, 500, 50)


if __name__ == "__main__":
    main()
