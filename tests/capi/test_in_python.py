"""The library, loaded into a process that already runs Python."""

import pytest
from support import run_python

LOAD = """
    import ctypes
    from ctypes import byref, c_int, c_void_p
    import anyhip as hip
    from anyhip.capi import library, tracing
    c = ctypes.CDLL(library.path())
    number = c_int()
"""


@pytest.fixture
def python(devices_variable):
    devices = f"{devices_variable},{devices_variable}"
    return lambda source: run_python(LOAD + source, ANYHIP_DEVICES=devices)


def test_c_and_python_share_one_runtime(python):
    python("""
    with hip.Device(1):
        assert c.hipGetDevice(byref(number)) == 0 and number.value == 1
        array = hip.zeros(4, "i4")
        assert c.hipMemsetD32(c_void_p(array.address), 9, ctypes.c_size_t(4)) == 0
        assert array.numpy().tolist() == [9] * 4
    assert ctypes.PyDLL(library.path()).hipDeviceSynchronize() == 0  # With the GIL held.
    """)


def test_a_python_tracer_wraps_handled_and_native_slots(python):
    python("""
    seen = []

    def tracer(runtime, compiler):
        assert (runtime.major_version, len(compiler.slots)) == (0, 9)
        for name in runtime.slots:
            def wrapper(*arguments, name=name, inner=getattr(runtime, name)):
                seen.append((name, arguments, result := inner(*arguments)))
                return result
            setattr(runtime, name, wrapper)

    tracing.register(tracer)
    assert c.hipSetDevice(-3) == 101 and c.hipGetLastError() == 101 and c.hipGetLastError() == 0
    assert c.hipCtxSynchronize() == 0
    assert seen == [
        ("hipSetDevice_fn", (-3,), 101),
        ("hipGetLastError_fn", (), 101),
        ("hipGetLastError_fn", (), 0),
        ("hipCtxSynchronize_fn", (), 0),
    ], seen
    """)


def test_an_exception_becomes_a_code_and_a_report(python):
    result = python("""
    tracing.register(lambda runtime, _: setattr(runtime, "hipInit_fn", lambda flags: 1 / flags))
    assert c.hipInit(0) == 999 and c.hipGetDeviceCount(byref(number)) == 0
    """)
    assert "hipInit" in result.stderr
    assert "ZeroDivisionError" in result.stderr


@pytest.mark.parametrize("before", ["c.hipInit(0)", "pass"])
def test_a_call_after_python_has_finalized_does_not_crash(before, python):
    python(f"""
    {before}
    ctypes.CDLL(None).on_exit(c.hipDeviceSynchronize, None)
    """)
