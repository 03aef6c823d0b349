"""SpMV and random numbers through anyhip, beside SciPy and NumPy, or NVIDIA's libraries.

Every time includes the wait for the work. On the CPU, our SpMV also checks the indices.
"""

import ctypes
from ctypes import byref, c_float, c_size_t, c_void_p
from functools import partial

import numpy as np
from gpu_launch import compare
from libraries import ONE, OURS, ZERO, checked, repeated
from scipy import sparse

import anyhip as hip

GENERATORS = {"XORWOW": 101, "Philox": 161}


def functions(name: str, is_ours: bool) -> tuple:
    """What finds a library's function by the rest of its name, and what waits for the work."""
    if is_ours:
        return lambda key: OURS[f"anyhip_{name}{key}"], hip.synchronize
    from cuda.pathfinder import load_nvidia_dynamic_lib

    theirs = ctypes.CDLL(load_nvidia_dynamic_lib(name).abs_path)
    return lambda key: theirs[name + key], ctypes.CDLL("libcuda.so.1").cuCtxSynchronize


def spmv(is_ours: bool, rows: int, arrays: list[hip.Array], count: int) -> tuple:
    find, wait = functions("cusparse", is_ours)
    handle, a, x, y, size = c_void_p(), c_void_p(), c_void_p(), c_void_p(), c_size_t()
    *matrix, given, result, buffer = [c_void_p(each.address) for each in arrays]
    length = c_size_t(rows)
    checked(find("Create"), byref(handle))
    checked(
        find("CreateCsr"), byref(a), length, length, c_size_t(arrays[1].size), *matrix, 2, 2, 0, 0
    )
    checked(find("CreateDnVec"), byref(x), length, given, 0)
    checked(find("CreateDnVec"), byref(y), length, result, 0)
    arguments = handle, 0, ONE, a, x, ZERO, y, 0, 0
    checked(find("SpMV_bufferSize"), *arguments, byref(size))
    assert size.value <= arrays[-1].nbytes
    return repeated(checked(find("SpMV"), *arguments, buffer), count, wait)


def products(is_cpu: bool, rows: int, count: int) -> None:
    matrix = sparse.diags_array(
        [np.ones(rows - k, "f4") for k in range(16)], offsets=range(16)
    ).tocsr()
    x = np.ones(rows, "f4")
    arrays = [
        hip.array(each) for each in (matrix.indptr, matrix.indices, matrix.data, x, x, matrix.data)
    ]
    hip.synchronize()
    direct = repeated(partial(matrix.dot, x), count) if is_cpu else spmv(False, rows, arrays, count)
    compare(
        f"SpMV of {rows} rows",
        {"direct": direct, "anyhip": spmv(True, rows, arrays, count)},
        count,
        9,
    )
    assert arrays[4].numpy()[0] == 16


def generate(is_ours: bool, kind: int, key: str, values: hip.Array, *rest: object) -> tuple:
    (find, wait), generator = functions("curand", is_ours), c_void_p()
    checked(find("CreateGenerator"), byref(generator), kind)
    arguments = generator, c_void_p(values.address), c_size_t(values.size), *rest
    return repeated(checked(find(f"Generate{key}"), *arguments), 1, wait)


def random_values(is_cpu: bool, size: int) -> None:
    values, host, numpy = hip.zeros(size, "f4"), np.zeros(size, "f4"), np.random.default_rng(0)
    hip.synchronize()
    for key, fill, *rest in (
        ("Uniform", numpy.random),
        ("Normal", numpy.standard_normal, c_float(0), c_float(1)),
    ):
        for name, kind in GENERATORS.items():
            if is_cpu:
                direct = repeated(partial(fill, dtype="f4", out=host), 1)
            else:
                direct = generate(False, kind, key, values, *rest)
            cases = {"direct": direct, "anyhip": generate(True, kind, key, values, *rest)}
            compare(f"{size} {key.lower()} floats of {name}", cases, 1, 5)


def main() -> None:
    for device in hip.all_devices():
        print(f"\n{device.properties.name}")
        with device:
            is_cpu = device.properties.kind == "cpu"
            products(is_cpu, 1 << 20, 1)
            products(is_cpu, 100, 200)
            random_values(is_cpu, 1 << 24)


if __name__ == "__main__":
    main()
