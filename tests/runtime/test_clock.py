import random

import pytest
from hypothesis import given, strategies as st

from anyhip.base.clock import Resource, Timeline
from anyhip.base.vector_clock import EMPTY

TIMELINES = [Timeline() for _ in range(4)]


@pytest.mark.parametrize(("seed", "width"), [*enumerate([3, 10, 100, 300])])
def test_joins_agree_with_dictionaries_while_timelines_come_and_go(seed, width):
    dice = random.Random(seed)
    timelines = [Timeline() for _ in range(width)]
    clocks = [(EMPTY, {})] * 8
    for step in range(3000):
        (left, ours), (right, theirs) = dice.choices(clocks, k=2)
        timeline, count = dice.choice(timelines), dice.randint(1, 1 + step)
        wanted = {
            each: max(ours.get(each, 0), theirs.get(each, 0), count * (each is timeline))
            for each in timelines
        }
        clocks[dice.randrange(8)] = left.join(right, timeline, count), wanted
        if dice.random() < 0.1:
            timelines.pop(dice.randrange(width)).retire()
            timelines.append(Timeline())
        clock, wanted = dice.choice(clocks)
        assert all(clock.get(each, 0) == wanted.get(each, 0) for each in timelines)
    for clock, _ in clocks:
        clock.note_finished()
        clock.note_synchronized()
    for each in timelines:
        assert each.finished == each.synchronized == max(at.get(each, 0) for _, at in clocks)


@pytest.mark.parametrize("count", [1, 5000])
def test_a_join_forgets_retired_timelines(count):
    gone, kept, clock = [Timeline() for _ in range(count)], Timeline(), EMPTY
    for each in gone:
        clock = clock.join(EMPTY, each, 3)
    for each in gone:
        each.retire()
    assert clock.join(EMPTY, kept, 1).items() == [(kept, 1)]


@given(st.lists(st.sampled_from(TIMELINES)))
def test_a_resource_knows_its_last_use_on_every_timeline(uses):
    resource, wanted = Resource(), {}
    for count, timeline in enumerate(uses, 1):
        resource.touch(timeline, count)
        wanted[timeline] = count
    assert resource.uses() == wanted
