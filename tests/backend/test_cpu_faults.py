"""Faults on a CPU device (STR-10), and the program's own signal handlers."""

import signal

import pytest
from rig import CHUNK, MIB, Rig, address, eventually
from support import run_python

from anyhip.backend.cpu.device import CpuBackend
from anyhip.backend.seam import Step
from anyhip.base.commands import Copy, Fill, Run, WriteValue
from anyhip.base.errors import FaultError, Status

ILLEGAL, FAILURE = Status.hipErrorIllegalAddress, Status.hipErrorLaunchFailure
PRELUDE = """
    import ctypes, faulthandler, os, resource, signal
    from anyhip.backend.cpu.device import CpuBackend
    from anyhip.base.commands import *
    from anyhip.base.errors import FaultError
    from rig import *
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    rig = Rig(CpuBackend())

    def survive_a_fault():
        try:
            rig.run(Fill(64, 0, 1, 1))
        except FaultError:
            print("survived", flush=True)
        rig.backend.reset()
"""

FAULTS = {
    "store": (lambda rig: rig.launch("store", 64, 1), ILLEGAL, "kernel store .* address 0x40"),
    "wild": (lambda rig: rig.launch("store", 0xBAD << 52, 1), ILLEGAL, "wild"),
    "grid": (lambda rig: rig.launch("count", 64, grid=9999, block=64), ILLEGAL, "kernel count"),
    "stack": (lambda rig: rig.launch("recurse", rig.word(), 1 << 40), ILLEGAL, "its stack"),
    "stack under a lock": (
        lambda rig: rig.launch("recurse_heap", rig.word()),
        ILLEGAL,
        "its stack",
    ),
    "trap": (lambda rig: rig.launch("give_up"), FAILURE, "trapped"),
    "assert": (lambda rig: rig.launch("require", 0), Status.hipErrorAssert, "value == 1"),
    "free": (lambda rig: rig.launch("free_pointer", 4096), ILLEGAL, "freed address 0x1000"),
    "format": (lambda rig: rig.launch("print", 64, 0, 0, 0, rig.word()), ILLEGAL, "0x40"),
    "sync": (lambda rig: rig.launch("rotate", rig.word(), 1), FAILURE, "cooperative"),
    "copy": (lambda rig: Copy(rig.memory(8 * MIB), rig.reserve(8 * MIB), 8 * MIB), ILLEGAL, "copy"),
    "fill": (lambda rig: Fill(rig.reserve(CHUNK), 0, 1, 100), ILLEGAL, "fill"),
    "value": (lambda rig: WriteValue(64, 0, 4), ILLEGAL, "value"),
    "stranded": (
        lambda rig: rig.launch("strand", 64, rig.gate().address, grid=rig.cores + 1),
        ILLEGAL,
        "kernel strand",
    ),
    "stranded grid": (
        lambda rig: rig.launch("strand_grid", 64, grid=rig.cores + 1, cooperative=True),
        ILLEGAL,
        "kernel strand_grid",
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_named_and_sticks_until_a_reset(cpu, name):
    make, status, words = FAULTS[name]
    word = cpu.word()
    for _ in range(2):
        with pytest.raises(FaultError, match=words) as caught:
            cpu.run(make(cpu), cpu.launch("store", word, 1))
        assert caught.value.status == status
        with pytest.raises(FaultError, match=words):
            cpu.run(cpu.launch("store", word, 1))
        assert word[0] == 0
        cpu.backend.reset()
    cpu.run(cpu.launch("store", word, 1))
    assert word[0] == 1


def test_a_division_by_zero_is_no_fault_as_on_a_gpu(cpu):
    word = cpu.word()
    cpu.run(cpu.launch("divide", word, 0), cpu.launch("store", word, 7))
    cpu.run(cpu.launch("divide", word, 2))
    assert word[0] == 3


def test_the_lowest_integer_over_minus_one_wraps_as_on_a_gpu(cpu):
    word, minus_one = cpu.word(), 2**32 - 1
    for value, quotient in ((2**31, 2**31), (5, 2**32 - 5)):
        cpu.run(cpu.launch("store", word, value), cpu.launch("divide", word, minus_one))
        assert word[0] == quotient


def test_a_fault_frees_every_waiter_of_its_device_and_spares_other_devices(cpu):
    other = Rig(CpuBackend(1))
    flags, gate, signalled, called = [cpu.word(), cpu.word()], other.gate(), cpu.gate(), []
    spinner, waiter, graph, bystander = cpu.queue(), cpu.queue(), cpu.queue(), other.queue()
    spinner.submit(cpu.launch("spin", flags[0], cpu.gate().address, grid=100))
    waiter.submit(cpu.gate().wait)
    waiter.submit(WriteValue(signalled.address, 1, 4))
    waiter.submit(cpu.call(lambda: called.append(True)))
    graph.submit(Run(cpu.replay([Step(cpu.gate().wait, ())] * 5)))
    bystander.submit(other.launch("spin", flags[1], gate.address))
    bystander.submit(signalled.wait)
    assert eventually(lambda: all(flag[0] for flag in flags))
    with pytest.raises(FaultError):
        cpu.run(Fill(64, 0, 1, 1))
    for queue in spinner, waiter, graph:
        cpu.finish(queue)
    assert called and not bystander.signal(False).done()
    other.close()
    other.backend.raise_fault()


def test_a_double_free_is_a_fault_and_a_reset_empties_the_heap(cpu):
    blocks, intact = cpu.host(300, "u8"), cpu.word()
    release = cpu.launch("heap_release", blocks, 64, intact)
    with pytest.raises(FaultError, match="no live block"):
        cpu.run(cpu.launch("heap_allocate", blocks, 64), release, release)
    for _ in range(2):
        cpu.backend.reset()
        cpu.run(cpu.launch("heap_allocate", blocks, MIB, grid=300))
        assert cpu.backend.heap_used() == 256 * MIB
        assert blocks.astype(bool).sum() == 256


@pytest.mark.parametrize("size", [MIB // 2 + 4, 3 * MIB])
def test_the_heap_gives_at_least_its_limit(cpu, size):  # HEAP-1
    blocks = cpu.host(1024 * MIB // size, "u8")
    cpu.backend.set_heap_size(1024 * MIB)
    cpu.run(cpu.launch("heap_allocate", blocks, size, grid=len(blocks)))
    assert blocks.all()


@pytest.mark.parametrize(
    ("format", "values", "expected"),
    [
        (b"%lld|%#llx|%-5lu|", (-3, 255, 7), "-3|0xff|7    |"),
        (b"%d %hhd %lld", (0x1FF_0000_0005, 6), "5 -1 6"),
        (b"%c%c %% %p", (0x62_0000_0061, 0), "ab % (nil)"),
        (b"%*.*f|%+.1e", (0x2_0000_0007, 0x3FF8 << 48, 0x4000 << 48), "   1.50|+2.0e+00"),
        (b"[%s] [%5.2s] [%-4s]", (0, b"hello", b"a"), "[] [   he] [a   ]"),
        (b"%n%llu %y %", (64, 1), "1 %y %"),
        (b"%300llu", (1,), "1".rjust(300)),
    ],
)
def test_printf(cpu, capfd, format, values, expected):
    def pointer(text):
        array = cpu.host(len(text) + 1, "u1")
        array[:-1] = list(text)
        return address(array)

    words = [pointer(each) if isinstance(each, bytes) else each % (1 << 64) for each in values]
    result = cpu.word()
    cpu.run(cpu.launch("print", pointer(format), *[*words, 0, 0][:3], result))
    assert capfd.readouterr().out == expected and result[0] == len(expected)


def test_faults_are_caught_after_the_program_replaces_the_handlers():
    script = """
    for _ in range(40):
        survive_a_fault()
        faulthandler.enable()
        survive_a_fault()
        faulthandler.disable()
    """
    result = run_python(PRELUDE + script)
    assert result.stdout.split() == ["survived"] * 80 and "Fatal" not in result.stderr


@pytest.mark.parametrize("when", ["never", "before", "after", "for a while"])
@pytest.mark.parametrize(
    "crash",
    [
        "ctypes.string_at(64)",
        "rig.run(rig.call(lambda: ctypes.string_at(64)))",
        "os.kill(os.getpid(), signal.SIGSEGV); signal.pause()",
    ],
)
def test_the_programs_own_crashes_reach_its_own_handler(when, crash):
    script = f"""
    if {when == "before"}: faulthandler.enable()
    survive_a_fault()
    if {when in ("after", "for a while")}: faulthandler.enable()
    survive_a_fault()
    if {when == "for a while"}: faulthandler.disable()
    {crash}
    """
    result = run_python(PRELUDE + script, check=False)
    assert result.returncode == -signal.SIGSEGV and result.stdout.split() == ["survived"] * 2
    assert result.stderr.count("Fatal Python error") == (when in ("before", "after"))
