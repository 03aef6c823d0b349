"""Rings that fill the whole range of their index, which wraps between neighbouring threads."""

import mmap

import numpy as np
import pytest

import anyhip as hip

pytestmark = pytest.mark.usefixtures("on_cpu")

THREADS, TURNS = 64, 3
NO_RESERVE = 0x4000
# Each is the position of thread `t` in turn `k`, in C and in Python. `one` is 1.
POSITIONS = [
    "head + t + k",
    "head + 50 - t + k",
    "head + 3 * t + k",
    "head + one * t + k",
    "head + (t + k) % (one + 70)",
]
SOURCE = """
struct Item {{ {element} parts[{parts}]; }};
#define FOR_TURNS _Pragma("nounroll") for (unsigned k = 0; k < turns; ++k)
__global__ void k(size_t address, Item *out, unsigned head, unsigned one, unsigned turns) {{
  Item *ring = (Item *)address;
  const unsigned t = threadIdx.y * (7 + one) + threadIdx.x;
  __syncwarp();
  out += t;
  {loads}
  const Item *moving = ring + {index}(head + t), *chosen = moving;
  FOR_TURNS *out = *moving, out += {threads}, moving += one;
  FOR_TURNS *out = *chosen, out += {threads}, chosen = ring + {index}(head + t + 2 * k);
  if (t % 5) *out = ring[{index}(head + t)];
  __syncthreads();
  if (t != 3) ring[{index}(head + t)] = Item{{{{{element}(t)}}}};
}}
"""


@pytest.mark.parametrize(
    ("index", "element", "parts", "block"),
    [
        ("uint32", "uint32", 1, (64, 1)),
        ("int32", "uint8", 1, (64, 1)),
        ("uint32", "uint32", 3, (64, 1)),
        ("int32", "uint32", 1, (8, 8)),
        ("uint16", "uint32", 1, (64, 1)),
        ("int8", "uint32", 1, (64, 1)),
    ],
)
def test_neighbours_reach_both_ends_of_a_ring(index, element, parts, block):
    limits, item = np.iinfo(index), np.dtype((element, (parts,)))
    length = 1 << limits.bits
    memory = mmap.mmap(-1, (length + TURNS) * item.itemsize, mmap.MAP_PRIVATE | NO_RESERVE)
    ring = np.frombuffer(memory, item)
    loads = (f"FOR_TURNS *out = ring[{index}_t({each})], out += {THREADS};" for each in POSITIONS)
    source = SOURCE.format(
        element=f"{element}_t",
        parts=parts,
        index=f"{index}_t",
        threads=THREADS,
        loads="\n".join(loads),
    )
    kernel = hip.compile("#include <stdint.h>\n" + source).kernel("k")
    t, random = np.arange(THREADS), np.random.default_rng(0)

    def place(position):
        return (position - limits.min) % length

    for head in (limits.max - before for before in (0, 5, 21, 31, 44, 70)):
        for end in ring[:300], ring[-300:]:
            end[:] = random.integers(1, 255, end.shape)
        names = {"head": head, "t": t, "one": 1}
        places = [place(eval(p, names | {"k": k})) for p in POSITIONS for k in range(TURNS)]
        places += [place(head + t) + k for k in range(TURNS)]
        places += [place(head + t + 2 * max(k - 1, 0)) for k in range(TURNS)]
        expected = ring[[*places, place(head + t)]]
        expected[-1, ::5] = 0
        stored = ring[place(head + t)]
        stored[t != 3] = 0
        stored[t != 3, 0] = t[t != 3]
        out = hip.zeros(expected.shape, element)
        kernel[1, block](ring.ctypes.data - limits.min * item.itemsize, out, head, 1, TURNS)
        np.testing.assert_array_equal(out.numpy(), expected)
        np.testing.assert_array_equal(ring[place(head + t)], stored)
