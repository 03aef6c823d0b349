from hypothesis import given, strategies as st

from anyhip.base.clock import Resource, Timeline, join

LINES = [Timeline() for _ in range(4)]
clocks = st.dictionaries(st.sampled_from(LINES), st.integers(1, 9))


@given(clocks, clocks, st.sampled_from(LINES), st.integers(1, 9))
def test_join_is_the_least_upper_bound_and_changes_neither_input(left, right, line, count):
    before = dict(left), dict(right)
    joined = join(left, right, line, count)
    for each in LINES:
        wanted = max(left.get(each, 0), right.get(each, 0), count if each is line else 0)
        assert joined.get(each, 0) == wanted
    assert (left, right) == before


def test_join_forgets_retired_timelines():
    gone, kept = Timeline(), Timeline()
    gone.retired = True
    assert join({gone: 3}, {gone: 4}, kept, 1) == {kept: 1}


@given(st.lists(st.sampled_from(LINES)))
def test_a_resource_knows_its_last_use_on_every_timeline(uses):
    resource, wanted = Resource(), {}
    for count, line in enumerate(uses, 1):
        resource.touch(line, count)
        wanted[line] = count
    assert resource.uses() == wanted
