"""What the CPU's threads promise beyond the seam: no limits, no starvation, no waste."""

import os
import threading

import pytest
from rig import MIB, address, eventually
from support import run_python

from anyhip.backend.cpu import machine
from anyhip.backend.seam import Step
from anyhip.base.commands import Condition, Run, WaitValue, WriteValue

PRELUDE = """
    import os, signal, sys, time
    from anyhip.backend.cpu.device import CpuBackend
    from anyhip.backend.seam import Step
    from anyhip.base.commands import *
    from rig import *
    rig = Rig(CpuBackend())

    def resident():
        return int(open("/proc/self/statm").read().split()[1]) * 4096

    def workers():
        tasks = [f"/proc/self/task/{task}" for task in os.listdir("/proc/self/task")]
        return [task for task in tasks if open(f"{task}/comm").read().startswith("anyhip")]
"""


def test_submitting_never_blocks(cpu):
    queue, gate, counts = cpu.queue(), cpu.gate(), cpu.word()
    launch = cpu.launch("count", counts)
    queue.submit(gate.wait)
    for _ in range(200_000):
        queue.submit(launch)
    gate.open()
    cpu.finish(queue)
    assert counts[0] == 200_000


def test_queues_that_wait_for_a_fence_need_no_thread():
    script = """
    head, gate, counts = rig.queue(), rig.gate(), rig.host(5000)
    head.submit(gate.wait)
    fence, queues = head.signal(False), [rig.queue() for _ in counts]
    for index, queue in enumerate(queues):
        queue.wait(fence)
        queue.submit(WriteValue(address(counts) + 4 * index, 1, 4))
    rig.run(WriteValue(address(rig.word()), 1, 4))
    assert eventually(lambda: len(os.listdir("/proc/self/task")) < 40 + 8 * rig.cores)
    assert not counts.any()
    rig.close()
    assert counts.all()
    """
    run_python(PRELUDE + script)


def test_more_spinning_kernels_than_cores_starve_nobody(cpu):  # STR-9
    gate, flags = cpu.gate(), [cpu.word() for _ in range(2 * cpu.cores + 6)]
    for flag in flags:
        cpu.queue(-1).submit(cpu.launch("spin", flag, gate.address))
    assert eventually(lambda: all(flag[0] for flag in flags))
    lowly = cpu.queue(1)
    lowly.submit(cpu.launch("store", gate.address, 1))
    cpu.finish(lowly)


def test_hundreds_of_queues_block_at_once(cpu):  # STR-9
    meeting, met = threading.Barrier(200), []
    queues, call = [cpu.queue() for _ in range(200)], cpu.call(lambda: met.append(meeting.wait(60)))
    for queue in queues:
        queue.submit(call)
    assert eventually(lambda: len(met) == 200)


def test_hundreds_of_branches_block_at_once(cpu):  # GRAPH-2
    meeting, met = threading.Barrier(200), []
    call = cpu.call(lambda: met.append(meeting.wait(60)))
    cpu.run(Run(cpu.replay([Step(call, ())] * 200)))
    assert len(met) == 200


def test_each_branch_may_wait_for_the_next(cpu):  # GRAPH-2
    word, steps = cpu.word(), []
    for turn in reversed(range(60)):
        steps.append(Step(WaitValue(address(word), turn, 4, Condition.EQUAL), ()))
        steps.append(Step(WriteValue(address(word), turn + 1, 4), (len(steps) - 1,)))
    cpu.run(Run(cpu.replay(steps)))
    assert word[0] == 60


def test_a_branch_that_turns_out_to_spin_starves_no_other(cpu):
    gate, flag = cpu.gate(), cpu.word()
    cpu.run(*[cpu.launch("spin", flag, flag)] * 10)  # It now counts as a quick kernel.
    steps = [Step(cpu.launch("spin", flag, gate.address), ())] * (cpu.cores + 2)
    cpu.run(Run(cpu.replay([*steps, Step(cpu.launch("store", gate.address, 1), ())])))


@pytest.mark.parametrize("shape", ["chain", "fan"])
def test_a_list_of_100_000_steps(cpu, shape):
    words, count = cpu.host(100_000), 100_000
    steps = [
        Step(WriteValue(address(words) + 4 * n, 1, 4), (n - 1,) if n and shape == "chain" else ())
        for n in range(count)
    ]
    seen = []
    steps.append(Step(cpu.call(lambda: seen.append(words.sum())), tuple(range(count))))
    cpu.run(Run(cpu.replay(steps)))
    assert seen == [count]


def test_a_list_refuses_what_it_cannot_order(cpu):
    with pytest.raises(IndexError):
        cpu.backend.instantiate([Step(None, (0,))])
    with pytest.raises(IndexError):
        cpu.replay([Step(None, ())]).update(1, None)


def test_rounds_of_work_and_updates_keep_memory_flat():  # STR-7
    script = """
    launch = rig.launch("sum_large", rig.word("u8"), *range(500))
    replay = rig.replay([Step(launch, ()), Step(None, ())])

    def rounds():
        for _ in range(100):
            queue, other = rig.backend.queue(0), rig.backend.queue(0)
            for _ in range(50):
                queue.submit(launch)
                replay.update(0, launch)
                queue.submit(Run(replay))
                other.wait(queue.signal(True))
            other.signal(False).wait()
            rig.backend.instantiate([Step(launch, ())] * 50)
        return resident()

    print(-rounds() + max(rounds(), rounds()))
    """
    assert int(run_python(PRELUDE + script).stdout) < 4 * MIB


def test_idle_threads_sleep_and_take_none_of_the_programs_signals():
    script = """
    rig.run(rig.launch("count", rig.host(1 << 20), grid=4096, block=256))

    def states():
        return [open(f"{task}/status").read() for task in workers()]

    def all_asleep():
        before = states()
        time.sleep(0.1)
        return [text for text in before if "(sleeping)" in text] == states()

    assert eventually(all_asleep) and len(states()) >= 2
    for text in states():
        blocked = int(text.partition("SigBlk:")[2].split()[0], 16)
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGALRM, signal.SIGCHLD:
            assert blocked >> number - 1 & 1
    """
    run_python(PRELUDE + script)


def test_one_core_is_enough():  # STR-9
    script = """
    gate, flag = rig.gate(), rig.word()
    rig.queue().submit(rig.launch("spin", flag, gate.address, grid=3))
    assert rig.cores == 1 and eventually(lambda: flag[0])
    rig.run(rig.launch("meet", rig.word(), grid=4), rig.launch("store", gate.address, 1))
    rig.close()
    """
    confine = "\n    import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    run_python(confine + PRELUDE + script)


def test_the_process_may_exit_while_a_kernel_runs():
    script = """
    flag = rig.word()
    rig.queue().submit(rig.launch("spin", flag, rig.gate().address, grid=4))
    assert eventually(lambda: flag[0])
    sys.exit(3)
    """
    assert run_python(PRELUDE + script, check=False).returncode == 3


def test_a_forked_child_cannot_hang_or_harm_the_parent():  # LOCK-7
    script = """
    from anyhip.base.errors import DeviceError
    physical, queue, gate = rig.create(CHUNK), rig.queue(), rig.gate()
    start = rig.show(physical)
    rig.run(Fill(start, 1, 1, CHUNK))
    queue.submit(gate.wait)
    fence = queue.signal(False)
    if os.fork() == 0:
        calls = fence.wait, lambda: queue.submit(gate.wait), lambda: rig.backend.release(physical)
        for call in calls:
            try:
                call()
            except DeviceError as error:
                print("spawn" in str(error))
        sys.exit(0)
    assert os.wait()[1] == 0 and rig.read(start, CHUNK).all()
    """
    assert run_python(PRELUDE + script).stdout.split() == ["True"] * 3


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        (
            "0::/a/b\n",
            {"a/memory.max": "1048576\n", "a/b/memory.max": "max\n", "cpu.max": "50000 100000\n"},
        ),
        (
            "4:memory:/a\n3:cpu,cpuacct:/\n",
            {
                "memory/a/memory.limit_in_bytes": "1048576\n",
                "cpu,cpuacct/cpu.cfs_quota_us": "100000\n",
                "cpu,cpuacct/cpu.cfs_period_us": "100000\n",
            },
        ),
    ],
)
def test_control_groups_limit_memory_and_cores(tmp_path, groups, files):
    assert machine.usable_cores(str(tmp_path)) == len(os.sched_getaffinity(0))
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": groups, **texts}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert (machine.usable_ram(str(tmp_path)), machine.usable_cores(str(tmp_path))) == (MIB, 1)
