"""Events that several processes record and wait for (IPC-5)."""

import pytest
from ipc.peers import hold
from support import held

import anyhip as hip


def test_an_event_arrives_with_its_pending_record(transport, peer):
    stream = hip.Stream()
    with held(stream):
        event = stream.record()
        assert not peer("s = hip.Stream(); s.wait(e); e.query() or s.query()", e=event)
        assert not event.query()
    assert peer("e.synchronize(); s.synchronize(); e.query()")
    assert peer("e.synchronize(); s.wait(e); e.query()", e=hip.Event())


def test_everyone_follows_the_latest_record_of_any_process(peer):
    event, stream, waiter = hip.Event(), hip.Stream(), hip.Stream()
    peer("s = hip.Stream(); gate = hold(s); e.record(s)", e=event)
    assert not event.query()
    waiter.wait(event)
    event.record(stream)  # It overtakes the earlier one, to which the wait still refers.
    event.synchronize()
    assert peer("e.query()")
    assert not waiter.query()
    with held(stream):
        event.record(stream)
        peer("gate(); s.synchronize()")
        waiter.synchronize()
        assert not (event.query() or peer("e.query()"))


def test_one_stream_may_have_any_number_of_records_pending(peer):
    event, streams = hip.Event(), [hip.Stream(), hip.Stream()]
    peer("", e=event)
    with held(streams[0]), held(streams[1]):
        for _ in range(100):
            for stream in streams:
                event.record(stream)
        assert not peer("e.query()")
    peer("e.synchronize()")


def test_any_number_of_streams_may_have_a_record_pending(peer):
    event, gated = hip.Event(), hip.Stream()
    peer("", e=event)
    with held(gated):
        gate = gated.record()
        for stream in [hip.Stream() for _ in range(40)]:
            stream.wait(gate)
            event.record(stream)
        assert not peer("e.query()")
    peer("e.synchronize()")


def test_a_ping_pong_orders_shared_memory(peer):
    x, log, event = hip.zeros(1, "i4"), hip.zeros((50, 1), "i4"), hip.Event()
    peer("s = hip.current_stream()", x=x, e=event)
    for turn in range(50):
        peer("s.wait(e); x.fill(turn); e.record()", turn=turn)
        hip.current_stream().wait(event)
        log[turn].copy_from(x)
        event.record()
    assert log.numpy().ravel().tolist() == list(range(50))


def test_a_shared_event_still_times_and_captures(peer):
    stream, other = hip.Stream(), hip.Stream()
    start, end = stream.record(timing=True), stream.record(timing=True)
    peer("", e=end)
    end.synchronize()
    assert end.milliseconds_since(start) >= 0
    with stream.capture():
        end.record(stream)
        other.wait(end)
        stream.wait(other)
    peer("e.record(); e.synchronize()")
    with pytest.raises(hip.CaptureError), stream.capture():
        stream.wait(end)


def test_an_event_outlives_its_creator(spawn):
    creator, other = spawn(), spawn()
    event = creator("hip.Event()")
    other("s = hip.Stream()", e=event)
    creator.kill()
    stream = hip.Stream()
    gate = hold(stream)
    event.record(stream)
    pending = not other("e.query()")
    gate()
    assert pending
    other("e.synchronize()")
