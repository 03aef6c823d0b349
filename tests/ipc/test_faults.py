"""Dead, stopped and foreign processes, and bad handles (IPC-9)."""

import contextlib
import ctypes
import gc
import os
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from ipc.peers import descriptors, eventually

import anyhip as hip
from anyhip.ipc import exports, imports, transport as transports
from anyhip.ipc.handles import Handle, Subject

EXPORT = "from anyhip.ipc import exports; x = hip.array([5]); x.numpy(); exports.export(x.address)"
OPEN = "from anyhip.ipc import imports; imports.open_block(handle, imports.Way.HANDLE).size"

ECHO = """
for turn in range(1 << 30):
    x, e = channel.recv()
    s = hip.current_stream()
    s.wait(e)
    y = hip.array(x)
    s.call(time.sleep, 0.001)
    e.record()
    channel.send((y, s.record()))
"""


def open_size(handle):
    block = imports.open_block(handle, imports.Way.HANDLE)
    block.close()
    return block.size


def test_waits_for_a_dead_process_end_with_an_error(peer):
    x, event = peer("s = hip.Stream(); hold(s); hip.zeros(4, stream=s), s.record()")
    assert not event.query()
    peer.kill()
    with pytest.raises(hip.FaultError, match="ended before"):
        x.numpy()
    hip.synchronize()  # It is reported once.
    for call in (event.query, event.synchronize):
        with pytest.raises(hip.FaultError, match="ended before"):
            call()
    event.record()
    event.synchronize()
    x.fill(2)
    assert x.numpy().tolist() == [2] * 4


def test_records_that_died_leave_room_for_others(spawn):
    event, victim = hip.Event(), spawn()
    victim("streams = [hip.Stream(blocking=False) for _ in range(31)]", e=event)
    victim("[(hold(s), e.record(s)) for s in streams] and None")
    victim.kill()
    event.record()
    event.synchronize()


def test_a_record_behind_a_kernels_fault_holds_nobody_up(peer):
    event = hip.Event()
    peer("k = hip.compile(text).kernel('k')", text="__global__ void k(int* p) { *p = 1; }")
    peer("s = hip.Stream(); gate = hold(s); k[1, 1, 0, s](None); e.record(s); gate()", e=event)
    with contextlib.suppress(hip.FaultError):  # A CPU device still writes the record.
        event.synchronize()


def test_a_record_that_its_stream_skipped_is_lost(peer):
    event = hip.Event()
    peer("from anyhip.ipc import events, lost_records; write = events.WriteValue", e=event)
    peer("events.WriteValue = lambda at, count, size, write=write: write(at, 0, size)")
    peer("e.record(); lost_records.watch(e._core.signal)")
    with pytest.raises(hip.FaultError, match="incomplete"):
        event.synchronize()
    event.record()
    event.synchronize()


def test_a_dead_importer_gives_its_blocks_back(transport, peer):
    pool = hip.Pool()
    peer("", x=hip.zeros(8, pool=pool))
    hip.synchronize()
    assert pool.stats().used == 64
    peer.kill()
    eventually(lambda: pool.stats().used == 0)


def test_a_dead_exporters_memory_stays_and_its_handles_go(transport, peer):
    handle, x = peer(EXPORT), peer("hip.array([6])")
    x.numpy()
    peer("import os; os.fork() or (channel.recv(), os._exit(0))")  # A child keeps its descriptors.
    peer.kill()
    with pytest.raises(hip.InvalidValueError, match="has ended"):
        open_size(handle)
    assert x.numpy().tolist() == [6]
    del x
    eventually(lambda: not any(handle.owner.hex() in name for name in descriptors()))
    with pytest.raises(hip.InvalidValueError, match="has ended"):
        open_size(handle)


def test_an_exporter_that_holds_the_gil_still_serves(transport, peer):
    x = hip.array([1])
    handle = exports.export(x.address)
    peer.start(OPEN, handle=handle)
    poll = (ctypes.c_int * 2)(peer.channel.fileno(), 1)
    assert ctypes.PyDLL(None).poll(poll, 1, 60_000) == 1  # PyDLL keeps the GIL.
    assert peer.result() == 8


def test_only_the_socket_needs_a_running_exporter(transport, peer, device, monkeypatch):  # IPC-6
    monkeypatch.setattr(transports, "PATIENCE", 0.1)
    handle = peer(EXPORT)
    os.kill(peer.pid, signal.SIGSTOP)
    tasks = Path(f"/proc/{peer.pid}/task")
    eventually(lambda: all(") T " in path.read_text() for path in tasks.glob("*/stat")))
    if transport["HSA_ENABLE_IPC_MODE_LEGACY"] != "0" and device.properties.host_visible:
        assert open_size(handle) == 8
    else:
        with pytest.raises(hip.InvalidValueError, match="out of reach"):
            open_size(handle)


def test_damaged_guessed_and_stale_handles_are_refused(transport, peer):
    handle = peer(EXPORT)
    data = handle.pack(Subject.MEMORY)
    assert len(data) == 64
    for bit in range(512):
        with pytest.raises(hip.InvalidValueError):
            damaged = int.from_bytes(data) ^ 1 << bit
            Handle.unpack(damaged.to_bytes(64), Subject.MEMORY)
    with pytest.raises(hip.InvalidValueError, match="not one for event"):
        Handle.unpack(data, Subject.EVENT)
    for _ in range(2):  # Before and after this process knows the exporter.
        for guess in ({"token": bytes(16)}, {"cell": 999}, {"cell": 1 << 31}, {"owner": bytes(12)}):
            with pytest.raises(hip.InvalidValueError):
                open_size(handle._replace(**guess))
        assert open_size(handle) == 8
    newer = peer("x = None; hip.synchronize(); " + EXPORT)
    assert newer.cell == handle.cell
    with pytest.raises(hip.InvalidValueError, match="stale"):
        open_size(handle)


def test_an_importer_without_descriptors_is_told_so_and_recovers(transport, peer):
    x = hip.array([1])
    peer("import resource; kind = resource.RLIMIT_NOFILE; limits = resource.getrlimit(kind)")
    peer(EXPORT)
    free = peer("first = os.dup(0); os.close(first); first", handle=exports.export(x.address))
    for limit in (free, free + 1):
        peer("resource.setrlimit(kind, (limit, limits[1]))", limit=limit)
        with pytest.raises(hip.Error, match=r"Too many open files|ulimit -n"):
            peer(OPEN)
    assert peer("resource.setrlimit(kind, limits); " + OPEN) == 8


def test_threads_may_open_and_close_the_same_handles(transport, peer):
    handles = [peer(f"kept{index} = globals().get('x'); " + EXPORT) for index in range(3)]
    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(open_size, handles * 100)) == {8}
    peer.kill()
    eventually(lambda: not any(handles[0].owner.hex() in name for name in descriptors()))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can start another user's process")
def test_another_user_is_refused(transport, peer):
    x = hip.array([1])
    handle = exports.export(x.address)
    peer("hip.synchronize(); os.seteuid(65534)")
    with pytest.raises(hip.InvalidValueError, match="another user"):
        peer(OPEN, handle=handle)
    # The server checks too, for a client that takes it for its own user's.
    with pytest.raises(hip.InvalidValueError, match="another user"):
        peer("os.geteuid = lambda: 0; " + OPEN)


def test_either_side_may_be_killed_at_any_moment(transport, spawn, device):
    """Each process exports and imports, records and waits. Each transport has half of the kills."""
    chance, pool, event = random.Random(6), hip.Pool(), hip.Event()

    def converse_until_killed(delay):
        victim = spawn()
        victim("hip.synchronize()")
        victim.start(ECHO)
        killer = threading.Timer(delay, os.kill, (victim.pid, signal.SIGKILL))
        killer.start()
        with pytest.raises((hip.Error, EOFError, ConnectionError)):
            for turn in range(1 << 30):
                x = hip.empty(1 + turn % 3 * 300_000, "i8", pool=pool)
                x[:1].fill(turn)
                event.record()
                victim.channel.send((x, event))
                y, done = victim.channel.recv()
                hip.current_stream().wait(done)
                assert y[:1].numpy()[0] == turn
                event.synchronize()
        killer.join()
        assert victim.wait() == -signal.SIGKILL
        victim.channel.close()
        try:
            hip.synchronize()
        except hip.FaultError as error:
            assert "ended before" in str(error)

    exports.export(hip.zeros(1, pool=pool).address)
    gc.collect()
    hip.synchronize()
    before = descriptors(), set(os.listdir("/dev/shm"))
    for _ in range(100 if device.properties.host_visible else 2):  # NVIDIA's driver starts slowly.
        converse_until_killed(chance.uniform(0, 0.03))
    gc.collect()
    eventually(lambda: descriptors() <= before[0])
    assert not [name for name in set(os.listdir("/dev/shm")) - before[1] if "anyhip" in name]
