"""Command lists, on every back end."""

import threading

import numpy as np
import pytest
from rig import address, eventually

from anyhip.backend.seam import Step
from anyhip.base.commands import Condition, Copy, Fill, Run, WaitValue, WriteValue


@pytest.mark.parametrize("steps", [[], [Step(None, ())], [Step(None, ()), Step(None, ())]])
def test_a_list_with_no_work_ends(rig, steps):
    word = rig.word()
    rig.run(Run(rig.replay(steps)), WriteValue(address(word), 1, 4))
    assert word[0] == 1


def test_every_kind_of_command_runs_between_the_queues_own(rig):
    memory, out, word, seen = rig.memory(4096), rig.host(1024), rig.word(), []
    steps = [
        Step(WaitValue(address(word), 1, 4, Condition.EQUAL), ()),
        Step(Fill(memory, 5, 4, 4096), ()),
        Step(rig.launch("count", memory, grid=4, block=256), (0, 1)),
        Step(None, (2,)),
        Step(Copy(address(out), memory, 4096), (3,)),
        Step(rig.call(lambda: seen.append(int(out.sum()))), (4,)),
        Step(WriteValue(address(word), 2, 4), (0,)),
    ]
    after = rig.call(lambda: seen.append(int(word[0])))
    rig.run(*[WriteValue(address(word), 1, 4), Run(rig.replay(steps)), after] * 3)
    assert seen == [6 * 1024, 2] * 3


@pytest.mark.parametrize("seed", range(5))
def test_a_random_list_equals_its_steps_in_order(rig, seed):
    random, count = np.random.default_rng(seed), 300
    values, steps, expected = rig.host(count + 1, "u8"), [], [0] * (count + 1)
    for index in range(count):
        # Slot `count` stays 0, and stands for no input.
        a, b = (
            int(random.integers(max(0, index - 20), index)) if index and keep else count
            for keep in random.random(2) < 0.7
        )
        launch = rig.launch("combine", *(address(values) + 8 * n for n in (index, a, b)), index)
        steps.append(Step(launch, tuple({a, b} - {count})))
        expected[index] = (expected[a] * 31 + expected[b] * 17 + index) % (1 << 64)
    run = Run(rig.replay(steps))
    for _ in range(3):
        values[:] = 0
        rig.run(run)
        assert values.tolist() == expected


def test_branches_may_wait_for_each_other_on_the_host(rig):
    meeting, met = threading.Barrier(3), []
    call = rig.call(lambda: met.append(meeting.wait(30)))
    rig.run(Run(rig.replay([Step(None, ()), *[Step(call, (0,))] * 3])))
    assert sorted(met) == [0, 1, 2]


def test_a_branch_may_wait_for_anothers_value(rig):
    gate = rig.gate()
    rig.run(Run(rig.replay([Step(gate.wait, ()), Step(WriteValue(gate.address, 1, 4), ())])))


def test_updates_reach_only_later_runs(rig):
    queue, gate, word = rig.queue(), rig.gate(), rig.word("u8")
    replay = rig.replay([Step(rig.launch("mix", word, 1), ()), Step(rig.launch("nothing"), (0,))])
    changes = [[rig.launch("mix", word, value) for value in (9, 2)], [None], []]
    changes.append([rig.launch("mix", word, 3)])
    queue.submit(gate.wait)
    queue.submit(Run(replay))
    for commands in changes:
        for command in commands:
            replay.update(0, command)
        queue.submit(Run(replay))
    gate.open()
    rig.finish(queue)
    assert word[0] == (1 * 31 + 2) * 31 + 3


def test_a_closed_list_finishes_the_runs_in_flight(rig):
    queue, gate, word = rig.queue(), rig.gate(), rig.word("u8")
    replay = rig.backend.instantiate([Step(rig.launch("mix", word, 1), ()), Step(None, ())])
    queue.submit(gate.wait)
    queue.submit(Run(replay))
    queue.submit(Run(replay))
    replay.close()
    gate.open()
    assert eventually(queue.signal(False).done) and word[0] == 32
