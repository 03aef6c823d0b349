"""Transforms beside NumPy's."""

import numpy as np
import pytest
from library_rig import Host, Refused, assert_close, random_array

import anyhip as hip

each_precision = pytest.mark.parametrize(("real", "complex"), ["RC", "DZ"])
TYPES = {"R": "f4", "C": "c8", "D": "f8", "Z": "c16"}


@pytest.fixture
def fft(open_library):
    return open_library("fft")


def downloaded(array):
    hip.synchronize()
    return array.numpy()


def plan(fft, lengths, kind):
    return fft.new(f"Plan{len(lengths)}d", *lengths, kind, *[1] * (len(lengths) == 1))


@each_precision
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_any_lengths(fft, random, real, complex, rank):
    lengths = random.integers(2, 200 // rank**2, rank)
    z, x = (random_array(random, TYPES[each], *lengths) for each in (complex, real))
    kind, result = f"{complex}2{complex}", np.zeros(z.size, z.dtype)
    both_ways = plan(fft, lengths, kind)
    fft.bare(f"Exec{kind}", both_ways, z.ravel(), result, -1)
    assert_close(result, np.fft.fftn(z).ravel())
    in_place = hip.array(result)
    fft.bare(f"Exec{kind}", both_ways, in_place, in_place, 1)
    assert_close(downloaded(in_place), z.size * z.ravel())

    forward, inverse = f"{real}2{complex}", f"{complex}2{real}"
    half, back = np.zeros(np.fft.rfftn(x).size, z.dtype), np.zeros(x.size, x.dtype)
    fft.bare(f"Exec{forward}", plan(fft, lengths, forward), x.ravel(), half)
    assert_close(half, np.fft.rfftn(x).ravel())
    fft.bare(f"Exec{inverse}", plan(fft, lengths, inverse), half, back)
    assert_close(back, x.size * x.ravel())


@each_precision
def test_real_transforms_in_place_have_padded_rows(fft, random, real, complex):
    x = random_array(random, TYPES[real], 5, 6)
    data = hip.array(np.pad(x, [(0, 0), (0, 2)]))
    fft.bare(f"Exec{real}2{complex}", plan(fft, x.shape, f"{real}2{complex}"), data, data)
    assert_close(downloaded(data).view(TYPES[complex]), np.fft.rfftn(x))
    fft.bare(f"Exec{complex}2{real}", plan(fft, x.shape, f"{complex}2{real}"), data, data)
    assert_close(downloaded(data)[:, :6], 30 * x)


def test_a_strided_batch(fft, random):
    """The input's members interleave, and the output's lie in larger arrays."""
    z, result = random_array(random, "c8", 4, 7, 3), np.zeros((3, 6, 8), "c8")
    layout = Host([4, 7], "i4"), 3, 1, Host([6, 8], "i4"), 1, 48
    fft("MakePlanMany", 2, Host([4, 5], "i4"), *layout, "C2C", 3, Host(0, "u8"))
    fft("ExecC2C", z.ravel(), result.reshape(-1), -1)
    expected = np.fft.fft2(z[:, :5].transpose(2, 0, 1))
    assert_close(result, np.pad(expected, [(0, 0), (0, 2), (0, 3)]))


def test_a_large_batch_leaves_its_input(fft, random):
    z, result = random_array(random, "c8", 64 * 256), np.zeros(64 * 256, "c8")
    fft.bare("ExecC2C", fft.new("Plan1d", 256, "C2C", 64), after := z.copy(), result, -1)
    assert_close(result, np.fft.fft(z.reshape(64, 256)).ravel())
    assert (after == z).all()


def test_mistakes_are_refused(fft):
    z = np.ones(8, "c8")
    for status, call in [
        ("INVALID_PLAN", ("ExecC2C", fft.handle, z, z, -1)),
        ("INVALID_PLAN", ("ExecC2C", 3, z, z, -1)),
        ("INVALID_SIZE", ("MakePlan1d", fft.handle, 0, "C2C", 1, Host(0, "u8"))),
        ("INVALID_TYPE", ("MakePlan1d", fft.handle, 8, 5, 1, Host(0, "u8"))),
        ("INVALID_TYPE", ("ExecZ2Z", plan(fft, [4], "C2C"), z, z, -1)),
        ("INVALID_VALUE", ("ExecC2C", plan(fft, [8], "C2C"), z, z, 0)),
        ("INVALID_VALUE", ("ExecC2C", plan(fft, [800], "C2C"), z, z, -1)),
    ]:
        with pytest.raises(Refused, match=status):
            fft.bare(*call)
    assert (z == 1).all()
