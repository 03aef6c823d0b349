"""STR-12: every wait that ends on a GPU since Volta ends here, however it polls."""

import threading

import numpy as np
import pytest

import anyhip as hip
from anyhip.base.errors import FaultError

# Each waits for something that a later thread does, and then every thread counts itself in w[63].
WAITS = {
    "semaphore": """
        if (t == 0) while (atomicAdd(w, -1) <= 0) atomicAdd(w, 1);
        else if (t == by) atomicAdd(w, 1);""",
    "adding_a_constant": """
        if (t == 0) while (!(atomicAdd(w, 2) & 1)) {}
        else if (t == by) atomicOr(w, 1);""",
    "scan_of_flags": """
        if (t == 0) for (int i = 1; i < 60;) i += v[i] != 0;
        else if (t < 60) v[t] = 1;""",
    "any_free_slot": """int slot = t % 8;
        while (atomicCAS(w + slot, 0, 1)) slot = (slot + 1) % 8;
        __threadfence(); atomicExch(w + slot, 0);""",
    "moving_with_a_timeout": """int n = 0;
        while (atomicCAS(w + (t + n) % 4, 0, 1)) if (++n == 1000000000) __trap();
        atomicExch(w + (t + n) % 4, 0);""",
    "asserting_a_timeout": """
        if (t == 0) for (int n = 0; !v[0]; ++n) assert(n < 1000000000);
        else if (t == by) v[0] = 1;""",
    "semaphore_by_swap": """
        if (t == 0) {
          int old, seen = v[0];
          do old = seen, seen = atomicCAS(w, old, max(old - 1, 0)); while (seen != old || !old);
        } else if (t == by) atomicAdd(w, 1);""",
    "lock_bit": """
        for (int old = 0, seen; (seen = atomicCAS(w, old & ~1, old | 1)) != (old & ~1);) old = seen;
        v[1] = v[1] + 1; __threadfence(); atomicAnd(w, ~1);""",
    "compiler_fence": """
        if (t == 0) while (!s[0]) __atomic_signal_fence(__ATOMIC_SEQ_CST);
        else if (t == by) *(volatile int *)s = 1;""",
    "sleeping": "if (t == 0) while (!v[0]) __nanosleep(100); else if (t == by) v[0] = 1;",
    "beside_atomics": """
        if (t == 0) while (!s[by]) atomicAdd(s + by % 2, 1);
        else if (t == by) atomicExch(s + by, 1);""",
    "through_a_pointer": "if (t == 0) while (!look(w)) {} else if (t == by) v[0] = 1;",
    "in_a_callee": "if (t == 0) await(w); else if (t == by) v[0] = 1;",
    "before_a_vote": """if (t == 0) while (!v[0]) {} else if (t == by) v[0] = 1;
        if (!__all_sync(~0u, t || v[0])) __trap();""",
    "relayed_through_shared": """
        if (t == 0) while (!v[0]) {}
        else if (t == 1) s[1] = 1, __threadfence_block();
        else if (t == 40) { while (!*(volatile int *)(s + 1)) {} v[0] = 1; }""",
    "through_a_kept_pointer": """volatile int *volatile *kept = (volatile int *volatile *)w;
        *kept = s; __syncthreads();
        volatile int *flag = *kept;
        if (t == 0) while (!*flag) {} else if (t == by) s[0] = 1, __threadfence_block();""",
    "barriers_in_two_branches": """
        if (t & 1) { v[t / 2] = 1; __syncthreads(); if (!v[(t / 2 + 1) % 31 + 32]) __trap(); }
        else { if (t < 62) atomicAdd(w + 32 + t / 2, 1);
               __syncthreads(); if (!atomicOr(w + t / 2, 0)) __trap(); }""",
}
# NVIDIA does not promise that these end. On an H100 they do not, built by nvcc either.
ONLY_ON_CPU = {"beside_atomics", "barriers_in_two_branches"}
PRELUDE = """
__device__ int peek(int *p) { return *(volatile int *)p; }
__device__ void spin(int *p) { while (!atomicOr(p, 0)) {} }
__device__ int (*look)(int *) = peek;
__device__ void (*await)(int *) = spin;
"""
KERNEL = """
__global__ void %s(int *w, int by) {
  __shared__ int s[64];
  volatile int *v = w;
  int t = threadIdx.x;
  s[t] = 0;
  __syncthreads();
  { %s }
  atomicAdd(w + 63, 1);
}"""


@pytest.mark.parametrize("name", WAITS)
def test_a_wait_between_lanes_or_warps_ends(device, name):
    if name in ONLY_ON_CPU and device.properties.kind != "cpu":
        pytest.skip("only the CPU device promises this")
    source = PRELUDE + "".join(KERNEL % item for item in WAITS.items())
    kernel = hip.compile(source).kernel(name)
    for releasing_thread in (5, 40):
        words = hip.zeros(64, "i4")
        kernel[1, 64](words, releasing_thread)
        assert words.numpy()[63] == 64


# One thread takes a free slot for its block, as Kokkos does in every team's kernel.
CLAIMING = """
struct Slots { int *locks, count; };
__global__ void claim(Slots slots, int *out) {
  __shared__ int slot;
  if (threadIdx.x == 0 && threadIdx.y == 0) {
    int at = blockIdx.x % slots.count;
    while (atomicCAS(slots.locks + at, 0, 1)) at = (at + 1) % slots.count;
    slot = at;
  }
  __syncthreads();
  int sum = __shfl_xor(slot, 1) + 1;
  if (threadIdx.x + threadIdx.y == 1) out[slot] += sum - slot;
  __threadfence(); __syncthreads();
  if (threadIdx.x == 0 && threadIdx.y == 0) atomicExch(slots.locks + slot, 0);
}"""


def test_blocks_share_a_few_slots(device):
    locks, out = hip.zeros(3, "i4"), hip.zeros(3, "i4")
    hip.compile(CLAIMING).kernel("claim")[200, (1, 64)]((locks, 3), out)
    assert out.numpy().sum() == 200


GRID_BARRIERS = """
#define ROTATE(name, barrier) \\
  __global__ void name(volatile int *a, volatile int *b, int *w, int rounds) { \\
    __shared__ int open; \\
    volatile int *v = w; \\
    int t = threadIdx.x, n = gridDim.x; \\
    for (int round = 1; round <= rounds; ++round) { \\
      if (t == 1) b[blockIdx.x] = a[(blockIdx.x + 1) % n]; \\
      __threadfence(); __syncthreads(); \\
      barrier; \\
      __syncthreads(); \\
      volatile int *written = b; b = a; a = written; \\
    } \\
  }
__device__ __noinline__ void deep(int depth, int *w, int goal) {
  if (depth) deep(depth - 1, w, goal);
  else if (!threadIdx.x) { atomicAdd(w, 1); while (atomicAdd(w, 0) < goal) {} }
  __syncthreads();
}
ROTATE(counter, if (!t) { atomicAdd(w, 1); while (v[0] < round * n) __nanosleep(20); })
ROTATE(flags, if (!t) v[blockIdx.x] = round;
       for (int i = t; i < n; i += blockDim.x) while (v[i] < round) {})
ROTATE(relayed, if (!t) atomicAdd(w, 1);
       do { __syncthreads(); if (!t) open = v[0] >= round * n; __syncthreads(); } while (!open))
ROTATE(on_fibers, deep(round % 2, w, round * n))
"""


def rotate(name, grid, block, shared=0):
    a, b = hip.array(np.arange(grid, dtype="i4")), hip.zeros(grid, "i4")
    hip.compile(GRID_BARRIERS).kernel(name)[grid, block, shared](a, b, hip.zeros(grid, "i4"), 3)
    np.testing.assert_array_equal(b.numpy(), (np.arange(grid) + 3) % grid)


@pytest.mark.parametrize(
    ("name", "grid", "block"),
    [
        ("counter", 3456, 32),
        ("counter", 216, 1024),
        ("flags", 864, 256),
        ("relayed", 300, 64),
        ("on_fibers", 200, 32),
    ],
)
def test_a_hand_written_barrier_holds_as_many_blocks_as_an_a100(device, name, grid, block):
    if device.properties.kind != "cpu":
        grid = device.properties.multiprocessors
    rotate(name, grid, block)


def test_a_barrier_over_more_blocks_is_a_fault_that_says_so(device, on_cpu):
    if device.properties.multiprocessors > 54:
        pytest.skip("this device holds more blocks than an A100")
    with pytest.raises(FaultError, match="runs 216 of its blocks at once"):
        rotate("counter", 217, 1024)
    device.reset()


def test_blocks_that_wait_for_the_host_are_no_fault_however_many(device, on_cpu):
    source = """__global__ void k(long go, int *n) {
      while (!*(volatile int *)go) __nanosleep(100000);
      atomicAdd(n, 1);
    }"""
    go, count = np.zeros(1, "i4"), hip.zeros(1, "i4")
    hip.compile(source).kernel("k")[300, 1024](go.ctypes.data, count)
    threading.Timer(2.5, go.fill, [1]).start()  # Longer than the device bears with a stuck grid.
    assert count.numpy()[0] == 300 * 1024


def test_each_block_of_a_large_grid_may_wait_for_a_neighbour(device):
    source = """__global__ void k(volatile int *sums, int step) {
      int i = blockIdx.x, other = i + step;
      if (threadIdx.x) return;
      bool is_end = other < 0 || (step > 0 && other % 50 == 0);
      while (!is_end && !sums[other]) {}
      sums[i] = 1 + (is_end ? 0 : sums[other]);
    }"""
    blocks = np.arange(20000)
    for step, expected in [(-1, blocks + 1), (1, 50 - blocks % 50)]:
        sums = hip.zeros(blocks.size, "i4")
        hip.compile(source).kernel("k")[blocks.size, 64](sums, step)
        np.testing.assert_array_equal(sums.numpy(), expected)


# Lane n looks back over a seed and the n lanes before it. Each writes only once it has finished.
LOOKING_BACK = """
__global__ void look_back(volatile int *sums, int *out) {
    const int lane = threadIdx.x % 32;
    int sum = 1, other = 0;
    unsigned looking = ~0u;
    do {
        int seen;
        do seen = sums[other]; while (!seen);
        sum += seen % 7;
        looking = __ballot_sync(looking, other < lane);
    } while (other++ < lane);
    const int before = out[32 + lane];
    sums[1 + lane] = sum;
    __syncthreads();
    out[lane] = before + sums[32 - lane];
}"""


def test_lanes_that_leave_a_loop_go_on_while_the_rest_wait_for_them(on_cpu):
    """On an H100 this form does not end, built by nvcc either: those that have left wait."""
    out, sums = hip.array(np.arange(64, dtype="i4")), [3]
    for _ in range(32):
        sums.append(1 + sum(each % 7 for each in sums))
    seed = hip.array(np.array([3] + [0] * 32, "i4"))
    hip.compile(LOOKING_BACK).kernel("look_back")[1, 32](seed, out)
    assert out.numpy()[:32].tolist() == [32 + lane + sums[32 - lane] for lane in range(32)]
