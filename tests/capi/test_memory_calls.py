"""C++ programs that use memory and pools."""

import pytest
from capi.test_programs import cases

POOL_PROGRAMS = [
    "pool_fragmented_memory_is_remapped.hip",
    "pool_grows_while_event_waits_trim.hip",
    "pool_reserved_memory_stays_bounded.hip",
]


@pytest.mark.parametrize("case", cases("memory.hip"))
def test_memory(case, built, run):
    assert not run(built("memory.hip"), case).stderr


@pytest.mark.parametrize("program", POOL_PROGRAMS)
def test_pools(program, built, run, devices_variable):
    run(built(program), ANYHIP_DEVICES=f"{devices_variable}@2GiB")


def test_managed_memory_is_one_memory_for_the_host_and_kernels(built, run):
    run(built("managed_atomics.hip"))


def test_switches(built, run):
    program = built("memory.hip"), "shown_switches"
    assert run(*program).stdout == "hipSuccess coarse 1"
    switches = {"HIP_MEM_POOL_SUPPORT": "0", "HIP_HOST_COHERENT": "1", "HIP_FORCE_P2P_HOST": "2"}
    assert run(*program, **switches).stdout == "hipErrorNotSupported fine 0"
