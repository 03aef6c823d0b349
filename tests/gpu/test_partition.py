"""Cutting a command list keeps its order, and lets a blocked step hold up only its descendants."""

from hypothesis import given, strategies as st

from anyhip.backend.cuda.partition import MAX_BRANCHES, cut
from anyhip.backend.seam import Step
from anyhip.base.commands import Fill, HostCall

WORK, BLOCKING = Fill(0, 0, 1, 1), HostCall(0, 0)


@st.composite
def command_lists(draw):
    return [
        Step(
            draw(st.sampled_from([WORK, WORK, BLOCKING, None])),
            tuple(draw(st.sets(st.integers(0, index - 1), max_size=3))) if index else (),
        )
        for index in range(draw(st.integers(0, 25)))
    ]


def ancestors(predecessors):
    found = []
    for direct in predecessors:
        found.append(set(direct).union(*(found[each] for each in direct)))
    return found


@given(command_lists())
def test_parts_wait_for_exactly_the_blocking_ancestors(steps):
    parts = cut(steps)
    assert sorted(index for part in parts for index in part.steps) == list(range(len(steps)))
    waits, last_on = [], {}
    for number, part in enumerate(parts):
        waits.append(part.after | ({last_on[part.branch]} if part.branch in last_on else set()))
        last_on[part.branch] = number
    wanted = ancestors(step.after for step in steps)
    blocking = {index for index, step in enumerate(steps) if step.command is BLOCKING}
    for part, earlier in zip(parts, ancestors(waits), strict=True):
        before = {index for number in earlier for index in parts[number].steps}
        assert part.native == blocking.isdisjoint(part.steps)
        for index in part.steps:
            assert wanted[index] <= before | set(part.steps)
            assert wanted[index] & blocking == before & blocking


def test_a_list_without_blocking_steps_is_one_graph():
    assert len(cut([Step(WORK, ()), Step(None, (0,)), Step(WORK, ())])) == 1


def test_a_wide_fan_takes_few_branches():
    assert len({part.branch for part in cut([Step(BLOCKING, ())] * 1000)}) == MAX_BRANCHES
