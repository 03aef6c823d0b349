"""Transforms beside NumPy's."""

import ctypes
import subprocess
import sys
from pathlib import Path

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


def test_a_large_real_batch(fft, random):
    x = random_array(random, "f4", 1100, 1000)
    source, half = hip.array(x), hip.zeros((1100, 501), "c8")
    fft.bare("ExecR2C", fft.new("Plan1d", 1000, "R2C", 1100), source, half)
    assert_close(downloaded(half), np.fft.rfft(x))
    fft.bare("ExecC2R", fft.new("Plan1d", 1000, "C2R", 1100), half, half)
    assert_close(downloaded(half).view("f4")[:, :1000], 1000 * x)


def test_callbacks(vendor, devices_variable, tmp_path):
    source, compiler = Path(__file__).with_name("fft_callbacks.cu"), "nvcc"
    if vendor == "hip":
        text = source.read_text().replace("<cufftXt.h>", "<hipfft/hipfftXt.h>")
        for old, new in ("cufft", "hipfft"), ("CUFFT", "HIPFFT"), ("cuda", "hip"):
            text = text.replace(old, new)
        (source := tmp_path / "callbacks.hip").write_text(text)
        compiler = "hipcc"
    build = [compiler, f"-I{Path(__file__).parent}", source, "-o", tmp_path / "program"]
    subprocess.run([sys.executable, "-m", "anyhip", *build], check=True)
    subprocess.run(tmp_path / "program", env={"ANYHIP_DEVICES": devices_variable}, check=True)


INPUT, OUTPUT, NATURAL, SHUFFLED = range(4)


def spread_over_three(fft, device, *arguments):
    fft("XtSetGPUs", 3, Host([device.ordinal] * 3, "i4"))
    fft(*arguments, sizes := Host([7] * 4, "u8"))
    assert sizes.array.tolist() == [0, 0, 0, 7]


def descriptor(fft, format, values=None):
    fft("XtMalloc", address := Host(0, "u8"), format)
    if values is not None:
        fft("XtMemcpy", address.array[0], Host(values, values.dtype), "COPY_HOST_TO_DEVICE")
    return address.array[0]


def gathered(fft, descriptor, like):
    fft("XtMemcpy", result := Host(like * 0, like.dtype), descriptor, "COPY_DEVICE_TO_HOST")
    return result.array


def assert_pieces(fft, descriptor, expected):
    pieces = ctypes.c_uint64.from_address(int(descriptor) + 8).value
    for index, piece in enumerate(expected):
        address, found = ctypes.c_uint64.from_address(pieces + 264 + 8 * index), piece.copy() * 0
        target, size = ctypes.c_void_p(found.ctypes.data), ctypes.c_size_t(found.nbytes)
        assert fft.library.hipMemcpy(target, address, size, 4) == 0
        assert_close(found, piece)


def test_a_transform_over_several_devices_shuffles_its_result(fft, device, random):
    z = random_array(random, "c16", 7, 5, 4)
    spread_over_three(fft, device, "MakePlan3d", *z.shape, "Z2Z")
    data, ordered = descriptor(fft, NATURAL, z), descriptor(fft, SHUFFLED)
    assert_pieces(fft, data, np.array_split(z, 3))
    fft("XtExecDescriptorZ2Z", data, data, -1)
    assert_pieces(fft, data, np.array_split(np.fft.fftn(z), 3, axis=1))
    fft("XtMemcpy", ordered, data, "COPY_DEVICE_TO_DEVICE")
    assert_pieces(fft, ordered, np.array_split(np.fft.fftn(z), 3))
    fft("XtExecDescriptor", data, data, 1)
    assert_pieces(fft, data, np.array_split(z.size * z, 3))
    for status, call in [
        ("INVALID_TYPE", ("XtExecDescriptorC2C", data, data, 1)),
        ("INVALID_VALUE", ("XtExecDescriptorZ2Z", data, ordered, 1)),
        ("INVALID_VALUE", ("XtMalloc", Host(0, "u8"), INPUT)),
        ("INVALID_PLAN", ("ExecZ2Z", z, z, 1)),
    ]:
        with pytest.raises(Refused, match=status):
            fft(*call)
    assert_close(gathered(fft, data, z), z.size * z)
    fft.bare("XtFree", ordered)
    fft.bare("XtFree", data)
    with pytest.raises(Refused, match="INVALID_VALUE"):
        fft.bare("XtFree", data)


def test_a_real_transform_over_several_devices(fft, device, random):
    x = random_array(random, "f4", 5, 8)
    spread_over_three(fft, device, "MakePlan2d", *x.shape, "R2C")
    data = descriptor(fft, NATURAL, np.pad(x, [(0, 0), (0, 2)]))
    fft("XtExecDescriptorR2C", data, data)
    assert_pieces(fft, data, np.array_split(np.fft.rfftn(x).astype("c8"), 3, axis=1))
    fft.bare("XtFree", data)


def test_devices_share_the_members_of_a_batch(fft, device, random):
    x = random_array(random, "f4", 4, 10)
    spread_over_three(fft, device, "MakePlan1d", 10, "R2C", 4)
    source, target = descriptor(fft, INPUT, x), descriptor(fft, OUTPUT)
    fft("XtExecDescriptorR2C", source, target)
    assert_pieces(fft, target, np.array_split(np.fft.rfft(x).astype("c8"), 3))
    fft.bare("XtFree", source)
    fft.bare("XtFree", target)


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
