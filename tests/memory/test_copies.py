"""Copies and fills between every kind of memory, on every pair of devices."""

import ctypes
from itertools import product

import numpy as np
import pytest
from support import held, run_python

from anyhip.backend.seam import Access
from anyhip.base.errors import InvalidValueError
from anyhip.memory import host, host_blocks, virtual
from anyhip.memory.copies import checks, staging, submission
from anyhip.memory.device import free, memory_of
from anyhip.runtime import process
from anyhip.space.allocation import Kind

MiB = 1 << 20
KINDS = ["pageable", "pinned", "registered", "managed", "plain", "pool", "mapped"]


@pytest.fixture
def allocate(device):
    """Gives the address of memory of some kind, which is freed after the test."""
    endings = []

    def allocate(kind, size, owner=device):
        if kind in ("pageable", "registered"):
            data = np.zeros(size, "u1")
            endings.append(data.sum)  # It keeps the array alive.
            if kind == "registered":
                host.register(data.ctypes.data, size, owner, 0)
                endings.append(lambda: host.unregister(data.ctypes.data))
            return data.ctypes.data
        if kind == "mapped":  # From two handles, so that copies cross from one into the other.
            address = virtual.reserve(4 * MiB, 0)
            for start in (address, address + 2 * MiB):
                handle = virtual.create(owner, 2 * MiB)
                virtual.map_handle(start, 2 * MiB, handle)
                handle.release()
            virtual.set_access(address, 4 * MiB, [(owner, Access.READ_WRITE)])
            endings.append(lambda: virtual.unreserve(address, 4 * MiB))
            endings.append(lambda: virtual.unmap(address, 4 * MiB))
            return address + 2 * MiB - size // 2
        if kind == "plain":
            allocation = memory_of(owner).allocate(size)
        elif kind == "pool":
            allocation = memory_of(owner).default_pool.allocate(size, owner.null_stream)
        else:
            allocation = host_blocks.allocate(size, owner, Kind(kind))
        endings.append(lambda: free(allocation.address))
        return allocation.address

    yield allocate
    for ending in reversed(endings):
        ending()


def upload(stream, address, data):
    submission.submit(stream, checks.make_copy(address, data.ctypes.data, data.nbytes))


def download(stream, address, shape):
    data = np.empty(shape, "u1")
    submission.submit(stream, checks.make_copy(data.ctypes.data, address, data.nbytes))
    return data


def noise(shape):
    return np.random.default_rng(0).integers(1, 256, shape, "u1")


def copy_box(stream, target, source, shape, extent):
    """Copy a box between interior positions of two blocks, and compare with NumPy."""
    data, expected = noise(shape), np.zeros(shape, "u1")
    upload(stream, source, data)
    upload(stream, target, expected)
    depth, height, width = extent
    pitches = shape[2], shape[1] * shape[2]
    corners = target + 1 + sum(pitches), source + 2
    submission.submit(stream, checks.make_copy(*corners, width, height, depth, pitches, pitches))
    expected[1 : 1 + depth, 1 : 1 + height, 1 : 1 + width] = data[:depth, :height, 2 : 2 + width]
    assert np.array_equal(download(stream, target, shape), expected)


@pytest.mark.parametrize("target", KINDS)
def test_every_kind_of_memory_is_known_from_inside(device, allocate, target):  # COPY-5
    for source in KINDS:
        sides = allocate(target, 4 * 5 * 64), allocate(source, 4 * 5 * 64)
        copy_box(device.null_stream, *sides, (4, 5, 64), (3, 4, 50))


@pytest.mark.parametrize("kind", KINDS[1:])
def test_fills(device, allocate, kind):
    stream, address = device.null_stream, allocate(kind, 8 * 64)
    submission.submit(stream, checks.make_fill(address, 0x101, 1, 8 * 64))
    submission.submit(stream, checks.make_fill(address + 68, 0x0302, 2, 10, 3, pitches=(64, 0)))
    expected = np.ones((8, 64), "u1")
    expected[1:4, 4:14] = [2, 3] * 5
    assert np.array_equal(download(stream, address, (8, 64)), expected)


def test_any_stream_may_order_a_copy_between_any_devices(allocate):  # COPY-2, COPY-3
    devices = process.devices()
    for writer, reader, runner in product(devices, devices, devices[::-2]):
        sides = allocate("plain", 4 * 5 * 64, writer), allocate("plain", 4 * 5 * 64, reader)
        copy_box(runner.null_stream, *sides, (4, 5, 64), (3, 4, 50))


@pytest.mark.parametrize("shape", [(2, 2, 5 * MiB), (2, 7, MiB), (7, 4, MiB // 3)])
def test_staged_copies_larger_than_the_scratch_memory(device, allocate, shape):
    size = np.prod(shape).item()
    other = process.device(device.ordinal + 1)
    sides = allocate("plain", size, other), allocate("plain", size)
    copy_box(device.null_stream, *sides, shape, (shape[0] - 1, shape[1] - 1, shape[2] - 2))


def test_a_copy_by_another_device_holds_up_only_its_own_stream(device, allocate):
    other = process.device(device.ordinal + 1)
    first, second = (device.create_stream(blocking=False) for _ in range(2))
    target, source, spare = (allocate("plain", 64, other) for _ in range(3))
    with held(first):
        upload(first, source, noise(64))
        submission.submit(first, checks.make_copy(target, source, 64))
        upload(second, spare, noise(64)[::-1].copy())
        assert np.array_equal(download(second, spare, 64), noise(64)[::-1])
        assert not first.query()
    assert np.array_equal(download(first, target, 64), noise(64))


def test_a_pageable_source_has_been_read_when_the_call_returns(device, allocate):  # COPY-6
    stream, size = device.create_stream(), staging.SLAB // 3
    address = allocate("plain", 20 * size)
    data = np.empty(size, "u1")
    with held(stream):
        for index in range(20):
            data[:] = index
            upload(stream, address + index * size, data)
    assert (range(20) == download(stream, address, (20, size)).T).all()


def test_pinned_memory_is_read_in_stream_order(device, allocate):
    stream, target, source = device.create_stream(), allocate("plain", 8), allocate("pinned", 8)
    with held(stream):
        submission.submit(stream, checks.make_copy(target, source, 8))
        ctypes.memset(source, 9, 8)
    assert (download(stream, target, 8) == 9).all()


def test_bad_ranges_are_rejected(device, allocate):  # COPY-1
    good, pageable = allocate("plain", 1000), allocate("pageable", 1000)
    gone = memory_of(device).allocate(1000).address
    free(gone)
    for arguments in [
        (good, pageable, 1001),
        (pageable, good + 1, 1000),
        (pageable, good + 1000, 1),
        (pageable, gone, 1),
        (good, 0, 1),
        (good, 4096, 1),
        (pageable, pageable, 1 << 63),
        (good, good, 1 << 70),
        (good, pageable, 100, 2, 1, (99, 0), (100, 0)),
        (good, pageable, 100, 2, 2, (100, 199), (100, 200)),
        (good, pageable, 100, 2, 1, (901, 0), (100, 0)),
    ]:
        with pytest.raises(InvalidValueError):
            checks.make_copy(*arguments)
    for arguments in [(pageable, 0, 1, 8), (good + 2, 0, 4, 8), (good, 0, 4, 1004)]:
        with pytest.raises(InvalidValueError):
            checks.make_fill(*arguments)


@pytest.mark.parametrize(("mask", "way"), [("0", "direct"), ("1", "staged through the host")])
def test_peer_copies_are_logged(devices_variable, mask, way):  # DBG-7, DBG-9
    log = run_python(
        """
        from anyhip.memory.copies import checks, submission
        from anyhip.memory.device import memory_of
        from anyhip.runtime import process
        first, second = process.devices()
        source, target = (memory_of(each).allocate(64).address for each in (first, second))
        submission.finish(second.null_stream, checks.make_copy(target, source, 32))
        memory_of(second).open_to(first)
        submission.finish(second.null_stream, checks.make_copy(target, source, 64))
        """,
        ANYHIP_DEVICES=f"{devices_variable},{devices_variable}",
        HIP_DB="mem+copy",
        HIP_FORCE_P2P_HOST=mask,
    ).stderr
    assert log.splitlines() == [
        "anyhip copy: 32 bytes from device 0 to device 1 by device 0, staged through the host",
        "anyhip mem: peer access of device 0 to device 1 enabled",
        f"anyhip copy: 64 bytes from device 0 to device 1 by device 0, {way}",
    ]
