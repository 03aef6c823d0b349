"""A library's call is a command like any other."""

import json

import numpy as np
import pytest
from library_rig import Host, Library, Refused
from support import held, run_python

import anyhip as hip
from anyhip.capi.bridge import handles
from anyhip.capi.handlers.fills import hipMemsetD32Async
from anyhip.capi.handlers.pools import hipFreeAsync, hipMallocAsync


@pytest.fixture
def stream(blas):
    stream = hip.Stream(blocking=False)
    blas("SetStream", handles.streams.handle(stream._core))
    with stream:
        yield stream
    stream.synchronize()
    handles.streams.remove(stream._core)


def square(blas, x, result, alpha):
    blas("Sgemm", "OP_N", "OP_N", 4, 4, 4, alpha, x, 4, x, 4, Host(1, "f4"), result, 4)


def test_it_waits_for_its_stream_and_takes_scalars_at_the_call(blas, stream):
    x, result, alpha = hip.zeros(16, "f4"), hip.zeros(16, "f4"), Host(2, "f4")
    square(blas, x, result, alpha)
    with held(stream):
        x.fill(1)
        square(blas, x, result, alpha)
        alpha.array[0] = 100
        assert not stream.query()
    stream.synchronize()
    assert (result.numpy() == 8).all()


def test_it_is_captured(blas, stream):
    x, result, alpha = hip.zeros(16, "f4"), hip.zeros(16, "f4"), Host(2, "f4")
    total = hip.zeros(1, "f4")
    with stream.capture() as graph:
        x.fill(1)
        square(blas, x, result, alpha)
        blas("SetPointerMode", "POINTER_MODE_DEVICE")
        blas("Sasum", 16, result, 1, total)
    alpha.array[0] = 100
    assert not result.numpy().any()
    assert [node.name[-5:] for node in graph.nodes[1:]] == ["Sgemm", "Sasum"]
    graph.launch()
    graph.launch()
    stream.synchronize()
    assert (result.numpy() == 16).all() and total.numpy() == 256


def test_a_result_for_the_host_cannot_be_captured(blas, stream):
    x = hip.zeros(16, "f4")
    with pytest.raises(hip.Error, match="Sasum"), stream.capture():
        with pytest.raises(Refused):
            blas("Sasum", 16, x, 1, Host(0, "f4"))
        x.fill(1)


def test_its_handle_may_go_before_it_has_run(blas, stream):
    x, handle = hip.array(np.ones(4, "f4")), blas.new("Create")
    blas.bare("SetStream", handle, handles.streams.handle(stream._core))
    with held(stream):
        blas.bare("Sscal", handle, 4, Host(3, "f4"), x, 1)
        blas.bare("Destroy", handle)
    stream.synchronize()
    assert (x.numpy() == 3).all()
    with pytest.raises(Refused, match="NOT_INITIALIZED"):
        blas.bare("Sscal", handle, 4, Host(3, "f4"), x, 1)


def test_operands_that_only_the_work_knows_may_be_freed_behind_it(blas, stream):
    sparse, handle = Library("sparse", "hip"), handles.streams.handle(stream._core)
    sparse("SetStream", handle)
    gathered, product = hip.zeros(2, "f4"), hip.zeros(16, "f4")
    places, one = hip.array(np.array([15, 3], "i4")), Host(1, "f4")
    address = hipMallocAsync(64, stream._core)
    factors, results = (hip.array(np.array([each], "u8")) for each in (address, product.address))
    hipMemsetD32Async(address, int(np.float32(2).view("u4")), 16, stream._core)
    batch = "OP_N", "OP_N", 4, 4, 4, one, factors, 4, factors, 4, Host(0, "f4"), results, 4, 1
    blas("SgemmBatched", *batch)  # A GPU's library is loaded before the stream is held.
    sparse("Sgthr", 2, address, gathered, places, "INDEX_BASE_ZERO")
    with held(stream):
        gathered.fill(0), product.fill(0)
        blas("SgemmBatched", *batch)
        sparse("Sgthr", 2, address, gathered, places, "INDEX_BASE_ZERO")
        hipFreeAsync(address, stream._core)
    stream.synchronize()
    assert (gathered.numpy() == 2).all() and (product.numpy() == 16).all()
    sparse.close()


def test_a_bad_pointer_in_a_batch_is_a_fault_and_no_crash():
    script = """
    import numpy as np, anyhip as hip
    from library_rig import Library
    Library("blas", "hip")("SgetrfBatched", 4, np.array([64], "u8"), 4, None, None, 1)
    """
    assert "a member of A is 0x40" in run_python(script, check=False, ANYHIP_DEVICES="cpu").stderr


def test_it_is_in_the_timeline(devices_variable, tmp_path):
    script = """
    import numpy as np
    from library_rig import Host, Library
    Library("blas", "cuda")("Sscal", 4, Host(2, "f4"), np.ones(4, "f4"), 1)
    """
    run_python(script, ANYHIP_DEVICES=devices_variable, ANYHIP_TRACE=str(tmp_path / "trace"))
    events = json.loads((tmp_path / "trace").read_text())["traceEvents"]
    threads = {each["tid"] for each in events if each["name"] == "cublasSscal"}
    assert len(threads) == 2  # The host's call, and the stream's work.


def test_a_program_that_calls_no_library_imports_none():
    script = """
    import ctypes, sys
    from anyhip.capi import library
    assert ctypes.CDLL(library.path()).hipDeviceSynchronize() == 0
    print([name for name in sys.modules if name.startswith(("scipy", "anyhip.libraries"))])
    """
    assert run_python(script).stdout == "[]\n"
