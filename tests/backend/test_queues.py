"""Queues and fences, on every back end."""

import threading

import numpy as np
import pytest
from rig import address, eventually

from anyhip.backend.seam import Fence
from anyhip.base.commands import Condition, WaitValue, WriteValue


def test_a_fence_is_done_after_the_work_before_it_and_no_later(rig):
    queue, first, second, word = rig.queue(), rig.gate(), rig.gate(), rig.word()
    queue.signal(False).wait()
    queue.submit(first.wait)
    queue.submit(WriteValue(address(word), 7, 4))
    fence = queue.signal(False)
    queue.submit(second.wait)
    later = queue.signal(False)
    assert not fence.done() and word[0] == 0
    first.open()
    fence.wait()
    assert fence.done() and word[0] == 7 and not later.done()


def test_host_calls_run_in_order_on_another_thread(rig):
    seen = []
    calls = [rig.call(lambda n=n: seen.append((n, threading.get_ident()))) for n in range(200)]
    rig.run(*calls)
    assert [n for n, _ in seen] == list(range(200))
    assert threading.get_ident() not in {thread for _, thread in seen}


def test_a_blocked_host_call_holds_up_only_its_own_queue(rig):  # STR-9
    release, entered, word = rig.event(), threading.Semaphore(0), rig.word()
    blocked = [rig.queue() for _ in range(4)]
    for queue in blocked:
        queue.submit(rig.call(lambda: (entered.release(), release.wait())))
    assert all(entered.acquire(timeout=60) for _ in blocked)
    rig.run(rig.call(lambda: None), WriteValue(address(word), 1, 4))
    assert word[0] == 1
    assert not any(queue.signal(False).done() for queue in blocked)


def test_a_queue_waits_for_another_queues_fence(rig):
    first, second, gate, word = rig.queue(), rig.queue(), rig.gate(), rig.word()
    first.submit(gate.wait)
    first.submit(WriteValue(address(word), 1, 4))
    assert second.wait(first.signal(False))
    first.submit(rig.gate().wait)
    second.submit(WriteValue(address(word), 2, 4))
    fence = second.signal(False)
    assert not fence.done()
    gate.open()
    assert eventually(fence.done) and word[0] == 2


def test_queues_that_take_turns_keep_the_order(rig):
    queues, seen = [rig.queue(priority) for priority in (-1, 0, 1)], []
    fence = queues[0].signal(False)
    for turn, choice in enumerate(np.random.default_rng(0).integers(3, size=300)):
        queues[choice].wait(fence)
        queues[choice].submit(rig.call(lambda turn=turn: seen.append(turn)))
        fence = queues[choice].signal(False)
    assert eventually(fence.done) and seen == list(range(300))


def test_a_foreign_fence_is_declined(rig):
    assert not rig.queue().wait(Fence())


def test_a_closed_queue_finishes_its_work_and_its_fences_last(rig):
    queue, other, gate, word = rig.backend.queue(0), rig.queue(), rig.gate(), rig.word()
    queue.submit(gate.wait)
    queue.submit(WriteValue(address(word), 3, 4))
    fence = queue.signal(False)
    queue.close()
    del queue
    other.wait(fence)
    assert not fence.done()
    gate.open()
    rig.finish(other)
    assert fence.done() and word[0] == 3


def test_many_threads_wait_for_one_queue(rig):
    queue, gates, fences = rig.queue(), [rig.gate() for _ in range(6)], []
    for gate in gates:
        queue.submit(gate.wait)
        fences.append(queue.signal(False))
    waiters = [threading.Thread(target=lambda fence=fence: fence.wait()) for fence in fences]
    for waiter in reversed(waiters):
        waiter.start()
    for index, gate in enumerate(gates):
        assert all(waiter.is_alive() for waiter in waiters[index:])
        gate.open()
        waiters[index].join(60)
        assert not waiters[index].is_alive()


def test_timed_fences_measure_the_work_between_them(rig):
    queue = rig.queue()
    start = queue.signal(True)
    queue.submit(rig.call(lambda: threading.Event().wait(0.05)))
    stop = queue.signal(True)
    stop.wait()
    assert 45 < stop.since(start) < 60_000
    assert start.since(stop) == pytest.approx(-stop.since(start))


@pytest.mark.parametrize("size", [4, 8])
@pytest.mark.parametrize(
    ("condition", "value", "mask", "holds", "frees"),
    [
        (Condition.AT_LEAST, 10, None, 9, 10),
        (Condition.AT_LEAST, 10, None, 0, 200),
        (Condition.EQUAL, 10, None, 11, 10),
        (Condition.AND, 0b0110, None, 0b1001, 0b0100),
        (Condition.NOR, -0b10000, None, 0b1111, 0b1011),
        (Condition.AT_LEAST, 0x10, 0xF0, 0x10F, 0x10),
        (Condition.EQUAL, 0x20, 0xF0, 0x30, 0x12F),
        (Condition.AND, 0x11, 0xF0, 0x01, 0x10),
        (Condition.NOR, 0x0C, 0x0F, 0x03, 0xF1),
    ],
)
def test_value_waits(rig, size, condition, value, mask, holds, frees):
    waiter, word = rig.queue(), rig.word(f"u{size}")
    word[0] = holds
    waiter.submit(WaitValue(address(word), value % (1 << 8 * size), size, condition, mask))
    fence = waiter.signal(False)
    early = eventually(fence.done, 0.005)
    rig.run(WriteValue(address(word), frees, size))
    assert eventually(fence.done) and not early


def test_values_of_each_size_touch_only_their_own_bytes(rig):
    words = rig.host(6)
    words[:] = 9
    rig.run(WriteValue(address(words), 1, 4), WriteValue(address(words) + 8, 3 << 32 | 2, 8))
    assert words.tolist() == [1, 9, 2, 3, 9, 9]


def test_a_wait_of_8_bytes_sees_the_high_half(rig):
    queue, word = rig.queue(), rig.word("u8")
    word[0] = 5
    queue.submit(WaitValue(address(word), 1 << 32, 8, Condition.AT_LEAST))
    fence = queue.signal(False)
    early = eventually(fence.done, 0.005)
    word[0] = 1 << 32 | 5
    assert eventually(fence.done) and not early
