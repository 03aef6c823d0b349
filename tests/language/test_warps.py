import numpy as np
import pytest
from language.expressions import check, random_words

import anyhip as hip

pytestmark = pytest.mark.usefixtures("device")

THREAD = np.arange(256)
LANE = THREAD % 32
VALUE = random_words(0, "u4").astype("i8") % 1000
GROUPS = """
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/scan.h>
namespace cg = cooperative_groups;
"""


def check_lanes(expected, **options):
    check(expected, "i8", block=128, v=VALUE.astype("i4"), **options)


def peers(label=0):
    """Row t says which threads are in thread t's warp and share its label."""
    label = np.broadcast_to(label, THREAD.shape)
    return (THREAD[:, None] // 32 == THREAD // 32) & (label[:, None] == label)


def mask(members):
    return members @ (1 << LANE)


def rank(members):
    return np.tril(members, -1).sum(axis=1)


def test_shuffles_at_every_width():
    expected = {}
    for width in [2, 8, 32]:
        place = THREAD % width
        expected |= {
            f"__shfl_sync(~0u, v, v, {width})": VALUE[THREAD - place + VALUE % width],
            f"__shfl_up(v, 3, {width})": VALUE[THREAD - 3 * (place >= 3)],
            f"__shfl_down_sync(~0u, v, 5, {width})": VALUE[THREAD + 5 * (place + 5 < width)],
            # A lane may read an earlier segment, but not a later one.
            f"__shfl_xor(v, 9, {width})": VALUE[
                np.where((LANE ^ 9) // width <= LANE // width, THREAD ^ 9, THREAD)
            ],
        }
    expected["__shfl_down(v, 32)"] = VALUE
    expected["__shfl_xor(v * 0x100000001ll, 1)"] = VALUE[THREAD ^ 1] * 0x100000001
    expected["__shfl_xor(v * 0.5, 2) * 2"] = VALUE[THREAD ^ 2]
    expected["__shfl_xor(make_short3(1, 2, v), 4).z"] = VALUE[THREAD ^ 4]
    check_lanes(expected)


def test_votes_matches_and_reductions():
    warp, same = peers(), peers(VALUE % 3)
    expected = {
        "__lane_id()": LANE,
        "__ballot(v & 2)": mask(warp & (VALUE & 2 != 0)),
        "__any(v > 990)": (warp & (VALUE > 990)).any(axis=1),
        "__all_sync(~0u, v <= 990)": ~(warp & (VALUE > 990)).any(axis=1),
        "__match_all_sync(~0u, thread / 32, &all) + all": 1 << 32,
        "__match_all_sync(~0u, thread / 16, &all) + all": 0,
        "same": mask(same),
        "__ballot_sync(same, v > 500)": mask(same & (VALUE > 500)),
        "__shfl_sync(same, v, __ffs(same) - 1)": VALUE[same.argmax(axis=1)],
        "__reduce_add_sync(~0u, v)": warp @ VALUE,
        "__reduce_max_sync(same, v)": (same * VALUE).max(axis=1),
        "__reduce_min_sync(~0u, v - 500) + 500": np.where(warp, VALUE, 1 << 30).min(axis=1),
        "__reduce_max_sync(~0u, v - 500) + 500": (warp * VALUE).max(axis=1),
        "__reduce_min_sync(~0u, v - 500u)": np.where(warp, (VALUE - 500) % 2**32, 2**32).min(
            axis=1
        ),
        "__reduce_max_sync(~0u, ~0u - v) + 2000": 1999 - np.where(warp, VALUE, 1 << 30).min(axis=1),
        "__reduce_and_sync(same, v)": np.bitwise_and.reduce(np.where(same, VALUE, -1), axis=1),
        "__reduce_or_sync(~0u, v & v / 2)": np.bitwise_or.reduce(
            warp * (VALUE & VALUE // 2), axis=1
        ),
        "__reduce_xor_sync(~0u, v)": np.bitwise_xor.reduce(warp * VALUE, axis=1),
    }
    check_lanes(expected, setup="int all; const unsigned same = __match_any_sync(~0u, v % 3);")


def test_barrier_votes():
    blocks = VALUE.reshape(2, 128)
    expected = {
        "__syncthreads_count(v & 6)": (blocks & 6 != 0).sum(axis=1).repeat(128),
        "__syncthreads_or(thread == 200)": THREAD >= 128,
        "__syncthreads_and(thread != 200)": THREAD < 128,
    }
    check_lanes(expected)


def test_tiles():
    tile = peers(THREAD // 8)
    expected = {
        "cg::this_grid().thread_rank() + cg::this_grid().size()": THREAD + 256,
        "tile.meta_group_rank() * 8 + tile.thread_rank()": THREAD % 128,
        "tile.meta_group_size()": 16,
        "cg::tiled_partition<2>(tile).meta_group_rank()": THREAD % 8 // 2,
        "tile.shfl(v, 3)": VALUE[THREAD // 8 * 8 + 3],
        "tile.shfl_down(v, 3)": VALUE[THREAD + 3 * (THREAD % 8 < 5)],
        "tile.ballot(v & 1)": (tile & (VALUE % 2 == 1)) @ (1 << THREAD % 8),
        "cg::reduce(tile, v, cg::plus<int>())": tile @ VALUE,
        "cg::reduce(tile, v, cg::greater<int>())": (tile * VALUE).max(axis=1),
        "cg::inclusive_scan(tile, v)": np.tril(tile) @ VALUE,
        "cg::exclusive_scan(tile, v)": np.tril(tile, -1) @ VALUE,
        "sum(block, v)": VALUE.reshape(2, 128).sum(axis=1).repeat(128),
        "sum(cg::tiled_partition(block, 16), v)": peers(THREAD // 16) @ VALUE,
    }
    any_group = """
    __device__ int sum(cg::thread_group group, int value) {
        __shared__ int values[128];
        int *mine = values + threadIdx.x - group.thread_rank(), total = 0;
        mine[group.thread_rank()] = value;
        group.sync();
        for (unsigned i = 0; i < group.size(); ++i) total += mine[i];
        __syncthreads();
        return total;
    }"""
    setup = """const cg::thread_block block = cg::this_thread_block();
    const cg::thread_block_tile<8> tile = cg::tiled_partition<8>(block);"""
    check_lanes(expected, prologue=GROUPS + any_group, setup=setup)


def test_partitions_by_label():
    group = peers(VALUE % 3)
    pair = group & (rank(group)[:, None] // 2 == rank(group) // 2)
    expected = {
        "group.size()": group.sum(axis=1),
        "group.thread_rank()": rank(group),
        "group.shfl(v, 0)": VALUE[group.argmax(axis=1)],
        "group.ballot(v > 500)": (group & (VALUE > 500)) @ (1 << rank(group)),
        "cg::reduce(group, v, cg::plus<int>())": group @ VALUE,
        "cg::tiled_partition(group, 2).get_mask()": mask(pair),
        "cg::binary_partition(warp, v & 1).get_mask()": mask(peers(VALUE & 1)),
        "cg::inclusive_scan(group, v)": np.tril(group) @ VALUE,
    }
    setup = """const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    const cg::coalesced_group group = cg::labeled_partition(warp, v % 3);"""
    check_lanes(expected, prologue=GROUPS, setup=setup)


def test_coalesced_threads_share_one_atomic():
    source = """
    __global__ void keep_odd(int *kept, int *count, const int *values) {
        __shared__ int mine[64];
        const auto block = cg::this_thread_block();
        cg::memcpy_async(block, mine, values + 64 * blockIdx.x, sizeof mine);
        cg::wait(block);
        if (mine[threadIdx.x] & 1) {
            const auto active = cg::coalesced_threads();
            int first = 0;
            if (active.thread_rank() == 0) first = atomicAdd(count, active.size());
            kept[active.shfl(first, 0) + active.thread_rank()] = mine[threadIdx.x];
        }
    }"""
    kept, count = hip.zeros(256, "i4"), hip.zeros(1, "i4")
    keep_odd = hip.compile(GROUPS + source).kernel("keep_odd")
    keep_odd[4, 64](kept, count, hip.array(VALUE.astype("i4")))
    assert sorted(kept.numpy()[: count.numpy()[0]]) == sorted(VALUE[VALUE % 2 == 1])


def test_a_broadcast_variable_may_be_unset_in_the_other_lanes():
    source = """
    __device__ int broadcast(int value) { return __shfl_sync(~0u, value, 0); }
    __global__ void take_tickets(int *next, int *tickets) {
        int ticket;
        if (__lane_id() == 0) ticket = atomicAdd(next, 1);
        tickets[threadIdx.x] = broadcast(ticket);
    }"""
    taken, tickets = hip.zeros(1, "i4"), hip.zeros(64, "i4")
    hip.compile(source).kernel("take_tickets")[1, 64](taken, tickets)
    assert taken.numpy()[0] == 2
    assert sorted(tickets.numpy()) == [0] * 32 + [1] * 32


def test_amds_moves_between_lanes():
    lane = np.arange(64, dtype="i4") % 32
    expected = {
        "__builtin_amdgcn_readlane(n, 5)": 5,
        "__builtin_amdgcn_ds_bpermute(4 * (n ^ 9), n)": lane ^ 9,
        "__builtin_amdgcn_ds_permute(4 * (n / 2), n)": np.where(lane < 16, 2 * lane + 1, 0),
        "__builtin_amdgcn_ds_swizzle(n, 0x1f | 6 << 10)": lane ^ 6,
        "__builtin_amdgcn_ds_swizzle(n, 0x801b)": lane ^ 3,
        "__builtin_amdgcn_mov_dpp(n, 0x140, 15, 15, false)": lane ^ 15,
        "__builtin_amdgcn_update_dpp(-1, n, 0x112, 1, 15, true)": np.where(
            lane < 16, np.maximum(lane - 2, 0), -1
        ),
        '(__builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent"), __builtin_amdgcn_s_waitcnt(0), 1)': 1,
    }
    check(expected, "i4", n=lane)


WIDE_TILES = """
#include <cooperative_groups/scan.h>
namespace cg = cooperative_groups;

// What the functions need of libcu++'s atomic_ref.
struct Atomic {
    int *word;
    __device__ int load() const { return atomicAdd(word, 0); }
    __device__ int fetch_add(int n) const { return atomicAdd(word, n); }
    __device__ bool compare_exchange_weak(int &old, int n) const {
        const int expected = old;
        return (old = atomicCAS(word, old, n)) == expected;
    }
};

__global__ void run(const int *values, int (*out)[256], int (*words)[4]) {
    __shared__ cg::block_tile_memory<256> scratch;
    const auto block = cg::this_thread_block(scratch);
    const auto half = cg::tiled_partition<128>(block);
    const cg::thread_block_tile<64> tile = cg::tiled_partition<64>(half);
    const int t = threadIdx.x, v = values[t];
    out[0][t] = cg::reduce(half, v, cg::plus<int>());
    out[1][t] = cg::inclusive_scan(half, v, cg::greater<int>());
    out[2][t] = cg::exclusive_scan(tile, double(v));
    out[3][t] = tile.meta_group_rank() * 1000 + tile.meta_group_size() * 100 + tile.thread_rank();
    out[4][t] = half.any(t == 200) + 2 * tile.all(t != 70);
    out[5][t] = cg::exclusive_scan_update(tile, Atomic{words[0] + t / 64}, v);
    out[6][t] = cg::invoke_one_broadcast(tile, [&](int n) { return n + v; }, 5);
    for (int turn = 0; turn < t / 64; ++turn) out[7][t] += tile.shfl(v, 40 + turn);
    cg::reduce_update_async(tile, Atomic{words[1]}, v, cg::bit_xor<int>());
    cg::reduce_store_async(half, words[1] + 1 + t / 128, v, cg::less<int>());
    block.barrier_wait(block.barrier_arrive());
    cg::invoke_one(block, [&] { ++words[1][3]; });
}"""


def test_tiles_of_several_warps(device):
    out, words = hip.zeros((8, 256), "i4"), hip.array(np.full((2, 4), 7, "i4"))
    kernel = hip.compile(WIDE_TILES, options=["-D__CUDACC__"]).kernel("run")
    kernel[1, 256](hip.array(VALUE.astype("i4")), out, words)
    halves, tiles = VALUE.reshape(2, 128), VALUE.reshape(4, 64)
    before = (tiles.cumsum(1) - tiles).ravel()
    expected = [
        halves.sum(1).repeat(128),
        np.maximum.accumulate(halves, 1).ravel(),
        before,
        THREAD // 64 % 2 * 1000 + 200 + THREAD % 64,
        (THREAD >= 128) + 2 * (THREAD // 64 != 1),
        before + 7,
        tiles[:, 0].repeat(64) + 5,
        np.repeat([tiles[n, 40 : 40 + n].sum() for n in range(4)], 64),
    ]
    np.testing.assert_array_equal(out.numpy(), expected)
    others = [7 ^ np.bitwise_xor.reduce(VALUE), *halves.min(1), 8]
    np.testing.assert_array_equal(words.numpy(), [7 + tiles.sum(1), others])


def test_a_blocks_last_tile_has_only_the_threads_that_exist(device):
    source = """#include <hip/hip_cooperative_groups.h>
    __global__ void run(int *out, int size) {
        const auto block = cooperative_groups::this_thread_block();
        const auto tile = cooperative_groups::tiled_partition(block, size);
        out[block.thread_rank()] = 100 * tile.size() + tile.shfl_down(int(tile.thread_rank()), 1);
    }"""
    out = hip.zeros(45, "i4")
    hip.compile(source).kernel("run")[1, (5, 9)](out, 8)
    tiles = [[100 * n + min(rank + 1, n - 1) for rank in range(n)] for n in (8, 8, 8, 8, 8, 5)]
    assert out.numpy().tolist() == [value for tile in tiles for value in tile]
