"""Packages that were built for ROCm, on the CPU."""

import os
import subprocess
import sys
import textwrap
from importlib import metadata

import pytest


def needs(package):
    present = any(each.name == package for each in metadata.distributions())
    return pytest.mark.skipif(not present and "CI" not in os.environ, reason=f"needs {package}")


needs_cupy = needs("cupy-rocm-7-0")


@pytest.fixture
def run(tmp_path, tmp_path_factory):
    """Write `script.py`, and run `python -m` with these arguments on it."""
    cache = tmp_path_factory.getbasetemp() / "cupy"

    def run(source, *arguments, status=0, **variables):
        (tmp_path / "script.py").write_text(textwrap.dedent(source))
        result = subprocess.run(
            [sys.executable, "-m", *(arguments or ["anyhip", "run"]), "script.py"],
            cwd=tmp_path,
            env=os.environ | {"ANYHIP_DEVICES": "cpu", "CUPY_CACHE_DIR": str(cache)} | variables,
            capture_output=True,
            text=True,
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return run


@needs_cupy
def test_cupy_agrees_with_numpy_and_is_silent_under_the_checker(run):
    script = """
    import cupy, numpy as np
    from cupy.testing import assert_allclose
    values = np.random.default_rng(0).normal(size=(5, 5))
    x = cupy.asarray(values)
    for function in (
        lambda xp, a: (a + a).sum(1),
        lambda xp, a: a.astype("f2").argmin(1),  # These two reduce structs with padding.
        lambda xp, a: (a > 1).max(0),
        lambda xp, a: xp.linalg.inv(a) @ a,
        lambda xp, a: xp.fft.fft(a),
        lambda xp, a: xp.sort(a),
        lambda xp, a: xp.argsort(a[0]),
        lambda xp, a: xp.lexsort(a),
    ):
        assert_allclose(function(cupy, x), function(np, values), atol=1e-12)
    drawn = cupy.random.default_rng(1).random(4000).get()
    assert 0.47 < drawn.mean() < 0.53 and len(set(drawn)) > 3900
    try:
        cupy.cuda.cub.device_reduce(x, 0, ())
    except RuntimeError as error:
        print(error)
    """
    result = run(script, "anyhip", "check")
    assert "AMD's GPUs only" in result.stdout and result.stderr == ""


@needs_cupy
def test_the_checker_names_the_users_line(run):
    script = """
    import cupy
    x = cupy.zeros(5, "f4")
    cupy.RawKernel('extern "C" __global__ void f(float* x) { x[5] = 1; }', "f")((1,), (1,), (x,))
    with cupy.cuda.Stream(non_blocking=True):
        x += x
    """
    report = run(script, "anyhip", "check", status=66).stderr
    assert "script.py:4" in report and "script.py:6" in report and "cupy_add" in report
    assert "site-packages/cupy" not in report


@needs_cupy
def test_one_fault_fails_one_test(run):
    script = """
    import cupy
    def test_faulty():
        cupy.RawKernel('extern "C" __global__ void f(float* x) { *x = 1; }', "f")((1,), (1,), (0,))
        cupy.cuda.Device().synchronize()
    def test_innocent():
        assert cupy.zeros(3).get().tolist() == [0, 0, 0]
    """
    result = run(script, "pytest", "--anyhip", status=1)
    assert "1 failed, 1 passed in" in result.stdout


def test_a_fault_that_the_test_saw_fails_no_test_and_another_fails_one(run):
    script = """
    import anyhip as hip, pytest
    crash = hip.compile("__global__ void k(float* p) { *p = 1; }").kernel("k")
    def test_seen(device):
        with pytest.raises(hip.FaultError):
            crash[1, 1](None)
            hip.synchronize()
    def test_unseen(device):
        crash[1, 1](None)
    def test_innocent(device):
        assert hip.zeros(1).numpy()[0] == 0
    """
    plugin = ["-p", "anyhip.pytest_plugin"]
    result = run(script, "pytest", *plugin, status=1, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    assert "3 passed, 1 error" in result.stdout and "teardown of test_unseen" in result.stdout


@pytest.mark.parametrize(
    ("name", "status", "message"),
    [("cupy_rocm_5_0", 1, "not cupy_rocm_5_0 13.0"), ("cupy_cuda12x", 0, "was built for CUDA")],
)
def test_other_builds_of_cupy(run, tmp_path, name, status, message):
    for folder in "cupy", f"{name}-13.0.dist-info":
        (tmp_path / folder).mkdir()
    (tmp_path / "cupy/__init__.py").touch()
    (tmp_path / f"{name}-13.0.dist-info/METADATA").write_text(f"Name: {name}\nVersion: 13.0\n")
    assert message in run("import cupy", status=status, CUDA_VISIBLE_DEVICES="").stderr


def test_the_installations_sitecustomize_still_runs(run, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("VALUE = 7")
    script = "import sitecustomize; print(sitecustomize.VALUE)"
    path = os.pathsep.join(filter(None, [str(tmp_path / "site"), os.environ.get("PYTHONPATH")]))
    assert run(script, PYTHONPATH=path).stdout == "7\n"


def test_a_free_succeeds_while_python_ends(run):
    script = """
    import ctypes, os
    class Block:
        def __init__(self):
            library, self.pointer = ctypes.CDLL("libamdhip64.so"), ctypes.c_void_p()
            self.free, self.write = library.hipFree, os.write
            library.hipMalloc(ctypes.byref(self.pointer), 8)
        def __del__(self):
            self.write(1, b"%d" % self.free(self.pointer))
    block = Block()
    """
    assert run(script).stdout == "0"


@needs("hip-python")
def test_hip_python(run):
    script = """
    import ctypes, numpy as np
    from hip import hip, hipblas, hiprtc
    def ok(result):
        assert int(result[0]) == 0, result[0]
        return result[-1]
    source = b'extern "C" __global__ void twice(float* x) { x[threadIdx.x] *= 2; }'
    program = ok(hiprtc.hiprtcCreateProgram(source, b"twice", 0, [], []))
    ok(hiprtc.hiprtcCompileProgram(program, 0, []))
    code = bytearray(ok(hiprtc.hiprtcGetCodeSize(program)))
    ok(hiprtc.hiprtcGetCode(program, code))
    kernel = ok(hip.hipModuleGetFunction(ok(hip.hipModuleLoadData(code)), b"twice"))
    x, copy, three = np.arange(4, dtype="f4"), ok(hip.hipMalloc(16)), ctypes.c_float(3)
    ok(hip.hipMemcpy(copy, x, 16, hip.hipMemcpyKind.hipMemcpyHostToDevice))
    ok(hip.hipModuleLaunchKernel(kernel, 1, 1, 1, 4, 1, 1, 0, None, None, (copy,)))
    ok(hipblas.hipblasSscal(ok(hipblas.hipblasCreate()), 4, ctypes.addressof(three), copy, 1))
    ok(hip.hipMemcpy(x, copy, 16, hip.hipMemcpyKind.hipMemcpyDeviceToHost))
    print(x.tolist())
    ok(hip.hipModuleLaunchKernel(kernel, 1, 1, 1, 5, 1, 1, 0, None, None, (copy,)))
    """
    result = run(script, "anyhip", "check", status=66)
    assert result.stdout == "[0.0, 6.0, 12.0, 18.0]\n"
    assert "call at script.py:19 in" in result.stderr and "1 error," in result.stderr
