"""Copies and fills, on every back end."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from rig import MIB, address

from anyhip.base.commands import Copy, Fill

# Width, height, depth, then the bytes that follow each row and the rows that follow each slice.
BOXES = [
    (0, 1, 1, 0, 0),
    (4, 1, 1, 0, 0),
    (5 * MIB + 12, 1, 1, 0, 0),
    (100, 7, 1, 28, 0),
    (100, 7, 3, 0, 0),
    (100, 7, 3, 0, 2),
    (100, 1, 5, 28, 1),
    (4, 3000, 9, 12, 1),
    (70_004, 11, 4, 60, 3),
    (3 * MIB + 4, 6, 1, 4, 0),
]


def noise(size, seed=0):
    return np.random.default_rng(seed).integers(256, size=size, dtype="u1")


def layout(width, height, depth, gap, extra_rows):
    """The pitches of a box, and its size with a margin."""
    pitches = width + gap, (width + gap) * (height + extra_rows)
    return pitches, pitches[1] * depth + 64


def inside(array, box, pitches):
    return as_strided(array[16:], box[2::-1], (pitches[1], pitches[0], 1))


@pytest.mark.parametrize("box", BOXES)
@pytest.mark.parametrize("packed_source", [False, True])
def test_a_copy_moves_the_box_and_nothing_else(rig, box, packed_source):
    pitches, size = layout(*box)
    source_pitches = layout(*box[:3], 0, 0)[0] if packed_source else pitches
    source, target, expected = rig.host(size, "u1"), rig.memory(size), noise(size, 1)
    source[:] = noise(size)
    rig.write(target, expected)
    rig.run(Copy(target + 16, address(source) + 16, *box[:3], pitches, source_pitches))
    inside(expected, box, pitches)[:] = inside(source, box, source_pitches)
    assert np.array_equal(rig.read(target, size), expected)


@pytest.mark.parametrize("box", BOXES)
@pytest.mark.parametrize(("value", "element"), [(0xA5, 1), (0x1234, 2), (0x01020304, 4), (0, 4)])
def test_a_fill_sets_the_box_and_nothing_else(rig, box, value, element):
    pitches, size = layout(*box)
    target, expected = rig.memory(size), noise(size)
    rig.write(target, expected)
    rig.run(Fill(target + 16, value, element, *box[:3], pitches))
    inside(expected, box, pitches)[:] = np.full(box[0] // element, value, f"u{element}").view("u1")
    assert np.array_equal(rig.read(target, size), expected)


def test_a_chain_of_unaligned_copies_keeps_its_order(rig):
    size = 3 * MIB + 1
    first, second, data = rig.memory(size + 8), rig.memory(size + 8), rig.host(size, "u1")
    result = rig.host(size, "u1")
    data[:] = noise(size)
    rig.run(
        Copy(first + 1, address(data), size),
        Copy(second + 3, first + 1, size),
        Fill(first, 0, 1, size + 8),
        Copy(address(result), second + 3, size),
    )
    assert np.array_equal(result, data)


@pytest.mark.parametrize("shift", [-1000, 1000])
def test_a_cpu_copy_may_overlap(cpu, shift):
    data = noise(4 * MIB)
    expected = data.copy()
    expected[1000 + shift :][: 3 * MIB] = data[1000:][: 3 * MIB]
    cpu.run(Copy(address(data) + 1000 + shift, address(data) + 1000, 3 * MIB))
    assert np.array_equal(data, expected)
