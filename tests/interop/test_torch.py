import runpy
from pathlib import Path

import pytest

import anyhip as hip
from anyhip.api.interop.elements import element_named
from anyhip.api.interop.fast_readers import fast_reader_for

torch = pytest.importorskip("torch")


@pytest.fixture
def zeros(device):
    return lambda: torch.zeros(4, device=device.properties.kind)


def stall():
    """Keep PyTorch's current stream busy, so that unordered work would overtake it."""
    if torch.cuda.is_initialized():
        torch.cuda._sleep(100_000_000)


def test_the_example_operator_and_its_gradient(device):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "torch_operator.py"))
    torch.manual_seed(0)
    x = torch.randn(7, 5, dtype=torch.float64, device=device.properties.kind, requires_grad=True)
    torch.testing.assert_close(example["swish"](x.T, 1.5), x.T * torch.sigmoid(1.5 * x.T))
    assert torch.autograd.gradcheck(example["swish"], (x, 1.5))


@pytest.mark.parametrize("own_stream", [False, True])
def test_tensors_are_ordered_both_ways(zeros, slow_add, own_stream):
    x, y = zeros(), zeros()
    slow_add(0, x, y)
    stall()
    x += 1
    slow_add(10, x, y, hip.Stream(blocking=False) if own_stream else None)
    assert (y * 2).tolist() == [22] * 4


def test_unsuitable_tensors_are_refused_by_name(zeros, add):
    x = zeros()
    for bad, kind, message in [
        (x.repeat(2)[::2], ValueError, "strided"),
        (x.to_sparse(), ValueError, "strided"),
        (x.cfloat().conj(), ValueError, "lazy view"),
        (x.double(), TypeError, "torch.float64"),
        (x.to("meta"), TypeError, "meta"),
    ]:
        with pytest.raises(kind, match=f"'y'.*{message}"):
            add(1, x, bad)


def test_an_exported_array_is_ordered_both_ways(zeros, slow_add):
    zeros()
    with hip.Stream(blocking=False):
        array = hip.zeros(4, "f4")
        slow_add(1, array, array)
        tensor = torch.from_dlpack(array)
        assert tensor.data_ptr() == array.address and tensor.tolist() == [1] * 4
        stall()
        tensor += 1
        slow_add(1, array, array)
        assert tensor.tolist() == [3] * 4
        stall()
        tensor += 1
        assert array.numpy().tolist() == [4] * 4


def test_a_borrowed_tensor_is_ordered_both_ways(zeros):
    tensor = zeros()
    array = hip.asarray(tensor)
    assert array.address == tensor.data_ptr() and hip.Device.of(tensor) == array.device
    stall()
    tensor += 1
    assert array.numpy().tolist() == hip.array(tensor).numpy().tolist() == [1] * 4
    array.fill(5, stream=hip.Stream(blocking=False))
    assert tensor.tolist() == [5] * 4


def test_exported_memory_is_not_reused_under_pytorchs_work(on_gpu, zeros):
    result = zeros()
    result += result
    tensor = torch.from_dlpack(hip.array([1, 2, 3, 4], "f4"))
    stall()
    result += tensor
    del tensor
    for _ in range(4):
        hip.zeros(4, "f4")
    assert result.tolist() == [1, 2, 3, 4]


def test_streams_are_shared_in_both_directions(on_gpu, zeros, slow_add):
    ours, theirs, x = hip.Stream(), torch.cuda.Stream(), zeros()
    assert hip.Stream.wrap(ours.__cuda_stream__()[1]) is ours
    lent = torch.cuda.ExternalStream(ours.__cuda_stream__()[1])
    for mine, native in (hip.Stream.wrap(theirs), theirs), (ours, lent):
        assert mine.__cuda_stream__() == (0, native.cuda_stream)
        mine.synchronize()
        with torch.cuda.stream(native):
            stall()
        event = mine.record()
        assert not (mine.query() or event.query())
        event.synchronize()
        assert native.query()
        seen = []
        slow_add(1, x, x, mine)
        mine.call(seen.append, 1)
        native.synchronize()
        assert seen == [1]


@pytest.mark.parametrize("wrapped", [False, True])
def test_launches_join_pytorchs_capture(on_gpu, zeros, add, wrapped):
    x, y, graph = zeros(), zeros(), torch.cuda.CUDAGraph()
    add(0, x, y)
    pool, other = hip.Pool(), hip.Stream()
    scratch = hip.zeros(4, "f4", pool=pool)
    hip.synchronize()
    with torch.cuda.graph(graph):
        stream = hip.Stream.wrap(torch.cuda.current_stream()) if wrapped else None
        x += 1
        add(10, x, scratch, stream)
        add(100, scratch, y, stream)
        with pytest.raises(hip.CaptureError, match="another library is capturing"):
            add(1, x, y, other)
    del scratch
    hip.synchronize()
    assert not y.any() and pool.stats().used == 16
    graph.replay()
    graph.replay()
    assert y.tolist() == [112] * 4


def test_our_graph_is_ordered_with_its_tensors(zeros, slow_add):
    x, y = zeros(), zeros()
    with hip.Stream().capture() as graph:
        slow_add(1, x, y)
    stall()
    x += 1
    graph.launch()
    assert y.tolist() == [2] * 4


@pytest.mark.parametrize("where", ["default stream", "shared before", "shared during"])
def test_pytorchs_work_is_never_silently_left_out_of_our_capture(on_gpu, zeros, add, where):
    x, stream = zeros(), hip.Stream(blocking=where == "default stream")
    x += 0
    if where == "shared before":
        stream.__cuda_stream__()
    with pytest.raises((hip.CaptureError, RuntimeError), match="captur"), stream.capture():
        if where == "default stream":
            x += 1
        else:
            with torch.cuda.stream(torch.cuda.ExternalStream(stream.__cuda_stream__()[1])):
                x += 1
    add(5, x, x, stream)
    assert x.tolist() == [5] * 4


def test_the_fast_reader_takes_only_plain_tensors(zeros):
    x = zeros()
    reader, gpu = fast_reader_for(x), x.get_device()
    if reader is None:
        pytest.skip("this PyTorch has no DLPack exchange table")
    single = element_named("float32")
    assert reader.address(x[1:], single, gpu) == x.data_ptr() + 4
    assert not reader.address(x, single, gpu + 1)
    lazy = x.cfloat().conj()
    for other in x[::2], x.double(), x.to_sparse(), x.to("meta"), lazy, lazy.imag[:1]:
        assert not reader.address(other, single, gpu)
