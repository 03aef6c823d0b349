"""Any copy or fill becomes boxes that the driver accepts and that touch the same bytes."""

from itertools import product

from hypothesis import given, strategies as st

from anyhip.backend.cuda.split_copies import MAX_PITCH, split
from anyhip.base.commands import Copy, Fill

lengths = st.integers(0, 4)
gaps = st.sampled_from([0, 0, 1, 2, 3, 4, 8, 12, MAX_PITCH])


def pitches(data, width, height):
    row = width + data.draw(gaps)
    return row, row * (height + data.draw(st.integers(0, 1))) + data.draw(gaps)


def cells(command):
    return product(range(command.depth), range(command.height), range(command.width))


def copied(copies):
    return sorted(
        (
            copy.target + z * copy.target_slice + y * copy.target_row + x,
            copy.source + z * copy.source_slice + y * copy.source_row + x,
        )
        for copy in copies
        for z, y, x in cells(copy)
    )


def filled(fills):
    return sorted(
        (
            fill.target + z * fill.target_slice + y * fill.target_row + x,
            fill.value >> 8 * (x % fill.element) & 0xFF,
        )
        for fill in fills
        for z, y, x in cells(fill)
    )


@given(st.data(), lengths, lengths, lengths)
def test_copies(data, width, height, depth):
    sides = pitches(data, width, height), pitches(data, width, height)
    copy = Copy(1000, 1 << 40, width, height, depth, *sides)
    boxes = split(copy)
    assert copied(boxes) == copied([copy])
    for box in boxes:
        assert box.width and box.height and box.depth
        assert box.depth == 1 or box.height > 1
        for row, step in (box.target_row, box.target_slice), (box.source_row, box.source_slice):
            assert box.height == 1 or box.width <= row <= MAX_PITCH
            assert box.depth == 1 or step % row == 0


@given(st.data(), st.sampled_from([1, 2, 4]), st.integers(0, 3), lengths, lengths, lengths)
def test_fills(data, element, offset, count, height, depth):
    width, value = count * element, 0x04030201 % (1 << 8 * element)
    fill = Fill(1000 + offset, value, element, width, height, depth, pitches(data, width, height))
    boxes = split(fill)
    assert filled(boxes) == filled([fill])
    for box in boxes:
        assert box.width and box.height and box.depth == 1
        assert box.target % box.element == 0
        if box.height > 1:
            assert box.width <= box.target_row <= MAX_PITCH
            assert box.target_row % box.element == 0


def test_usual_volumes_take_one_call():
    assert len(split(Copy(0, 0, 100, 50, 20, (128, 128 * 64), (100, 5000)))) == 1
    assert len(split(Fill(0, 7, 1, 100, 50, 20, (128, 128 * 50)))) == 1
