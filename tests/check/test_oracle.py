"""The checker against brute force: full sets of predecessors, and of bytes."""

import json
import random
from pathlib import Path

import pytest

from anyhip.check.bindings import Bytes

PROGRAMS = Path(__file__).with_name("random_programs.py")
KERNELS = Path(__file__).parent / "programs/random_kernels.py"


def callers(finding):
    return [operation["stack"][0] for operation in finding["operations"][:2]]


@pytest.mark.parametrize("kind", ["streams", "graphs"])
def test_random_programs_have_the_oracles_races(check, kind):
    outcome = check(PROGRAMS, 200, kind)
    expected = {name: set(map(tuple, pairs)) for name, pairs in json.loads(outcome.output).items()}
    found = {name: set() for name in expected}
    for finding in outcome.errors:
        assert finding["kind"] == "race"
        first, second = callers(finding)
        found[first["file"]].add((first["line"] - 1, second["line"] - 1))
    assert 30 < sum(map(bool, expected.values())) < 170
    for name, pairs in expected.items():
        # Of two accesses by one line to the same bytes, only the later need be named.
        assert found[name] <= pairs, name
        assert bool(found[name]) == bool(pairs), name


@pytest.mark.parametrize("dialect", ["hip", "cuda"])
def test_random_kernels_have_the_oracles_verdicts(check, dialect):
    outcome = check("--ignore", "uninitialized", KERNELS, 300, dialect)
    expected = json.loads(outcome.output)
    assert {finding["kind"] for finding in outcome.errors} == {"thread-race"}
    found = {callers(finding)[0]["file"] for finding in outcome.errors}
    assert 60 < sum(expected.values()) < 240
    assert found == {name for name, has_race in expected.items() if has_race}


@pytest.mark.parametrize("seed", range(20))
def test_byte_sets_agree_with_python_sets(seed):
    pick = random.Random(seed).randrange

    def draw():
        start, width, height = pick(1, 500), pick(pick(1, 200)), pick(1, 9)
        row = width + pick(70)
        members = {start + y * row + x for y in range(height) for x in range(width)}
        return Bytes(start, width, height, 1, row), members

    ours, theirs = draw()
    for _ in range(60):
        operation, (other, members) = ["__or__", "__or__", "__sub__", "__and__"][pick(4)], draw()
        ours, theirs = getattr(ours, operation)(other), getattr(theirs, operation)(members)
        assert (bool(ours), ours.count()) == (bool(theirs), len(theirs))
        assert not theirs or (ours.start, ours.end) == (min(theirs), max(theirs) + 1)
        assert ours == (ours - other) | (ours & other)


def test_work_still_follows_a_stream_that_retires_before_it_runs(check, script):
    source = """
import threading
import anyhip as hip

x, gate = hip.zeros(4), threading.Event()
hip.synchronize()
first, second, third = (hip.Stream(blocking=False) for _ in range(3))
x.fill(1, stream=first)
second.wait(first)
second.call(gate.wait)
x.fill(0, stream=second)
first.synchronize()
del first
for _ in range(3):  # The first stream may retire now, and joins then take it out of clocks.
    hip.Stream().synchronize()
    third.wait(second)
    second.call(int)
gate.set()
hip.synchronize()
"""
    assert check(script(source)).errors == []
