"""Arrays and buffers that `multiprocessing` sends."""

import pickle
import subprocess
import sys
from multiprocessing.reduction import ForkingPickler

import numpy as np
import pytest
from ipc.peers import eventually, hold
from support import TESTS

import anyhip as hip

MIB = 1 << 20


def test_a_view_arrives_as_the_same_memory(transport, peer):
    whole = hip.array(np.arange(12, dtype="i4").reshape(4, 3))
    assert peer("x.numpy().tolist(), x.dtype", x=whole[2:]) == ([[6, 7, 8], [9, 10, 11]], "i4")
    peer("x[0].fill(-1); hip.synchronize()")
    assert whole.numpy()[:, 0].tolist() == [0, 3, -1, 9]
    assert peer("x.address - y.address", y=whole) == 24
    assert peer("b.size, b.address == y.address", b=whole.buffer) == (48, True)
    assert peer("x.numpy().shape", x=hip.empty((0, 2))) == (0, 2)


def test_a_block_of_many_scattered_chunks_arrives_in_order(transport, peer):
    pool = hip.Pool()
    singles = [pool.allocate(2 * MIB) for _ in range(140)]
    for buffer in singles[::2]:
        buffer.free()
    hip.synchronize()
    rows = hip.empty((70, 2 * MIB), "u1", pool=pool)  # More pieces than one batch of descriptors.
    assert pool.stats().reserved == 280 * MIB
    for row in range(70):
        rows[row][:1].fill(row)
    assert peer("[int(x[row][:1].numpy()[0]) for row in range(70)]", x=rows) == list(range(70))


def test_the_receiver_is_ordered_after_every_writer_without_blocking(peer):
    x = hip.zeros(2, "i4")
    hip.synchronize()
    streams = [hip.Stream(blocking=False) for _ in range(2)]
    gates = [hold(stream) for stream in streams]
    try:
        for index, stream in enumerate(streams):
            x[index].fill(index + 5, stream=stream)
        peer("s = hip.Stream(); y = hip.array(x, stream=s)", x=x)
        gates[0]()
        streams[0].synchronize()
        assert not peer("s.query()")
    finally:
        for gate in gates:
            gate()
    assert peer("y.numpy().tolist(), x.numpy().tolist()") == ([5, 6], [5, 6])


def test_one_held_array_does_not_hold_up_another(spawn):
    first, second, slow = spawn(), spawn(), hip.Stream(blocking=False)
    gate = hold(slow)
    try:
        first("", x=hip.zeros(1, stream=slow))
        with hip.Stream(blocking=False) as fast:
            other_gate = hold(fast)
            second("", x=hip.zeros(1))
            other_gate()
        assert second("x.numpy().tolist()") == [0]
    finally:
        gate()


def test_memory_lasts_until_both_sides_have_dropped_it(transport, peer):
    pool = hip.Pool(release_threshold=0)
    x = hip.array(np.full(MIB, 7, "u1"), pool=pool)
    address, message = x.address, bytes(ForkingPickler.dumps(x))
    del x  # While it is in the post.
    hip.synchronize()
    peer("import pickle; x = pickle.loads(message)", message=message)
    hip.synchronize()
    others = [hip.zeros(size, "u1", pool=pool) for size in (MIB, 5 * MIB)]
    assert address not in [each.address for each in others]
    del others
    hip.synchronize()
    pool.trim()
    assert peer("set(x.numpy()[::999].tolist())") == {7}
    assert pool.stats().used == MIB
    peer("del x; hip.synchronize()")
    eventually(lambda: pool.stats()[:2] == (0, 0))


def test_the_receivers_pending_work_keeps_the_block(peer):
    pool = hip.Pool()
    peer("s = hip.Stream(blocking=False); hip.synchronize()", x=hip.zeros(64, pool=pool))
    peer("gate = hold(s); x.fill(1, stream=s); del x; hip.Stream(blocking=False).synchronize()")
    hip.synchronize()
    assert pool.stats().used == 512
    peer("gate(); s.synchronize()")
    eventually(lambda: pool.stats().used == 0)


def test_a_full_pool_takes_back_what_receivers_have_dropped(peer):
    pool = hip.Pool(max_size=4 * MIB)
    peer("", x=hip.empty(4 * MIB, "u1", pool=pool))
    with pytest.raises(hip.OutOfMemoryError):
        pool.allocate(MIB)
    peer("del x; hip.synchronize()")
    assert pool.allocate(4 * MIB).size == 4 * MIB


def test_a_sender_that_never_synchronizes_reuses_its_memory(peer):
    pool, stream = hip.Pool(max_size=MIB), hip.Stream(blocking=False)
    for _ in range(5):
        gate = hold(stream)
        try:
            peer("", x=hip.zeros(MIB, "u1", pool=pool, stream=stream))
        finally:
            gate()
        peer("del x; hip.synchronize()")


def test_a_reused_chunk_and_a_new_one_at_its_address_are_told_apart(peer):
    pool = hip.Pool()
    for value in range(6):
        x = hip.array(np.full(8, value), pool=pool)
        assert peer("seen = x.numpy()[0]; del x; hip.synchronize(); seen", x=x) == value
        del x
        eventually(lambda: pool.stats().used == 0)
        if value % 2:
            pool.trim()


def test_an_array_can_be_passed_on_and_sent_home(spawn):
    first, second, pool = spawn(), spawn(), hip.Pool()
    first("x.fill(3)", x=hip.zeros(4, "i4", pool=pool))
    hip.synchronize()  # This process has dropped it.
    message = first("from multiprocessing.reduction import ForkingPickler as P; bytes(P.dumps(x))")
    first("x.buffer.free(); del x; hip.synchronize()")
    hip.synchronize()
    second("import pickle; x = pickle.loads(message); x[0].fill(4)", message=message)
    assert second("x").numpy().tolist() == [4, 3, 3, 3]
    for each in (second, first):
        each("x = None; hip.synchronize(); hip.synchronize()")
    eventually(lambda: second("hip.synchronize()") or pool.stats().used == 0)


def test_sending_leaves_a_capture_alone(peer):
    stream = hip.Stream(blocking=False)
    gate = hold(stream)
    try:
        x = hip.zeros(2, "i4", stream=stream)
        with stream.capture() as graph:
            peer("", x=x)
            x.fill(9, stream=stream)
    finally:
        gate()
    assert peer("x.numpy().tolist()") == [0, 0]
    graph.launch(stream)
    stream.synchronize()
    assert peer("x.numpy().tolist()") == [9, 9]


def test_what_cannot_be_sent_says_why(device):
    x = hip.zeros(4)
    with pytest.raises(TypeError):
        pickle.dumps(x)
    x.buffer.free()
    with pytest.raises(hip.InvalidValueError, match="after its free"):
        ForkingPickler.dumps(x)
    with hip.Stream() as stream, stream.capture():
        of_graph = hip.empty(4)
    borrowed = [hip.asarray(np.zeros(4))] if device.properties.host_visible else []
    for each in (of_graph, *borrowed):
        with pytest.raises(hip.InvalidValueError, match="Send a copy"):
            ForkingPickler.dumps(each)


def test_a_sender_that_ends_waits_for_its_receiver(transport, peer):
    peer.start("channel.send(hip.array([1, 2])); raise SystemExit")
    x = peer.channel.recv()
    assert peer.wait() == 0
    assert x.numpy().tolist() == [1, 2]


def test_the_example(devices_variable, monkeypatch):
    monkeypatch.setenv("ANYHIP_DEVICES", devices_variable)
    example = TESTS.parent / "examples/producer_consumer.py"
    result = subprocess.run([sys.executable, example], capture_output=True, text=True, timeout=150)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.split()[-1] == str(7 << 20)
