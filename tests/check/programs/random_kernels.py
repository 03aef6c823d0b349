# ruff: noqa: E501
"""Launches seeded random kernels, and prints which have a race by brute force.

    random_kernels.py COUNT hip|cuda

Most are lists of steps that one kernel interprets, so that they cost no compilation. The first few
are also written out as source, whose addresses and loops the compiler sees.
"""

import json
import random
import sys
from itertools import product
from typing import NamedTuple

import numpy as np

import anyhip as hip

BLOCKS, THREADS, BYTES, WRITTEN_OUT = 2, 64, 2048, 3
READ, WRITE, ATOMIC, BARRIER, TILE, SIGNAL, AWAIT = range(7)

PRELUDE = f"""
template <class T> __device__ void access(int op, char* memory, int index, int value, int& sum) {{
    T* word = (T*)memory + index;
    if (op == {READ}) sum += *word;
    if (op == {WRITE}) *word = value;
    if (op == {ATOMIC}) atomicAdd((int*)word, 1);
}}
__device__ __forceinline__ void step(int op, bool is_shared, int size, int first, int stride, int low, int high,
                                     int value, char* shared, char* global, int* flags, int& sum) {{
    int id = blockIdx.x * {THREADS} + threadIdx.x, index = first + stride * id;
    bool acts = low <= id && id < high;
    if (op == {BARRIER}) __syncthreads();
    if (op == {TILE}) __syncwarp(size == 32 ? ~0u : ((1u << size) - 1) << (threadIdx.x % 32 & -size));
#ifdef __CUDACC_RTC__
    if (op == {SIGNAL} && acts) is_shared ? __threadfence_block() : __threadfence(), atomicExch(flags + first, 1);
    if (op == {AWAIT} && acts) while (!atomicAdd(flags + first, 0)) {{}}
#endif
    if (op > {ATOMIC} || !acts) return;
    if (is_shared && size == 4) access<int>(op, shared, index, value + id, sum);
    if (is_shared && size == 2) access<short>(op, shared, index, value + id, sum);
    if (!is_shared && size == 4) access<int>(op, global, index, value + id, sum);
    if (!is_shared && size == 2) access<short>(op, global, index, value + id, sum);
    if (!is_shared && size == 1) access<char>(op, global, index, value + id, sum);
}}
#define KERNEL(name, ...) \\
    __global__ void name(const int* s, int count, char* global, int* flags, int* out) {{ \\
        __shared__ __align__(8) char shared[{BYTES}]; \\
        int sum = 0; \\
        __VA_ARGS__ \\
        out[blockIdx.x * {THREADS} + threadIdx.x] = sum; \\
    }}
#define STEP(...) step(__VA_ARGS__, shared, global, flags, sum);
KERNEL(interpret, for (; count--; s += 8) STEP(s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7]))
"""


class Step(NamedTuple):
    op: int
    is_shared: int = 0  # For a signal: its fence has the block's scope.
    size: int = 4
    first: int = 0
    stride: int = 0
    low: int = 0
    high: int = 0
    value: int = 0


def draw(seed, dialect):
    pick, steps = random.Random(seed), []
    # With flags the checker is exact only for writes, since it remembers two readers. Lanes
    # that run in step cannot wait for each other.
    has_flags, is_shared = seed % 3 == 2 and dialect == "cuda", pick.random() < 0.5
    actors = pick.sample(range(BLOCKS * THREADS), 3)
    for number in range(pick.randint(2, 6)):
        if has_flags:
            actor = pick.choice(actors)
            steps.append(Step(WRITE, 0, 4, 0, 0, actor, actor + 1, 256 * number))
            for hop in range(pick.choice([1, 1, 2])):
                actors = [pick.choice([actor ^ 1, actor ^ 32, actor ^ 64])]
                flag = 2 * number + hop
                steps.append(Step(SIGNAL, pick.random() < 0.2, 4, flag, 0, actor, actor + 1))
                actor = actors[0]
                steps.append(Step(AWAIT, 0, 4, flag, 0, actor, actor + 1))
            if pick.random() < 0.3:
                steps.append(pick.choice([Step(BARRIER), Step(TILE, size=16)]))
                actors = [actor ^ pick.choice([1, 16, 32])]
            continue
        op = pick.choice([READ, READ, WRITE, WRITE, ATOMIC])
        low = pick.choice([0, 0, 3, 32, 64])
        high = low + pick.choice([1, 8, 32, 32, 64, 128])
        stride = pick.choice([1, 1, 1, 2] + [0] * (op != WRITE or pick.random() < 0.2))
        size = 4 if op == ATOMIC or pick.random() < 0.6 else pick.choice([2, 2 if is_shared else 1])
        first = pick.choice([0, 0, 0, 1, 8, 32, 128])
        steps.append(Step(op, is_shared, size, first, stride, low, high, 256 * number))
        kind = pick.choice([BARRIER, BARRIER, TILE, TILE, None])
        steps += [Step(kind, size=pick.choice([4, 16, 32, 32]))] * (kind is not None)
    return steps


def has_race(steps, in_lockstep):
    """Each thread has the set of all accesses that it is ordered after."""
    threads = range(BLOCKS * THREADS)
    known, flags, earlier = [frozenset() for _ in threads], {}, {}

    fenced = list(known)  # What a fence of the device's scope has made ready to publish.

    def join(size):
        for sets, start in product((known, fenced), threads[::size]):
            sets[start : start + size] = [frozenset().union(*sets[start : start + size])] * size

    for number, step in enumerate(steps):
        acting = threads[step.low : step.high]
        if step.op in (BARRIER, TILE):
            join(THREADS if step.op == BARRIER else step.size)
        elif step.op == SIGNAL:
            fenced[step.low] |= frozenset() if step.is_shared else known[step.low]
            flags[step.first] = step.low // THREADS, known[step.low], fenced[step.low]
        elif step.op == AWAIT:
            block, for_block, for_device = flags[step.first]
            known[step.low] |= for_block if block == step.low // THREADS else for_device
        for thread in acting if step.op <= ATOMIC else ():
            start = (step.first + step.stride * thread) * step.size
            for byte in range(start, start + step.size):
                others = earlier.setdefault((step.is_shared and 1 + thread // THREADS, byte), [])
                for access, op in others:
                    if access not in known[thread] and (op != step.op or op == WRITE):
                        return True
                others.append(((number, thread), step.op))
            known[thread] |= {(number, thread)}
        if in_lockstep:
            join(32)
    return False


def main(count, dialect):
    programs = [draw(seed, dialect) for seed in range(count)]
    source = PRELUDE
    for seed, steps in enumerate(programs[:WRITTEN_OUT]):
        code = "\n".join(f"STEP({', '.join(str(int(n)) for n in step)})" for step in steps)
        source += f"KERNEL(written_{seed}, {code})\n"
    module = hip.compile(source, options=["-D__CUDACC_RTC__"] * (dialect == "cuda"))
    verdicts = {}
    for seed, steps in enumerate(programs):
        for name in ["interpret"] + [f"written_{seed}"] * (seed < WRITTEN_OUT):
            arguments = hip.array(np.array(steps, "i4")), len(steps), hip.zeros(BYTES, "i1")
            arguments += hip.zeros(16, "i4"), hip.zeros(BLOCKS * THREADS, "i4")
            scope = {"launch": module.kernel(name)[BLOCKS, THREADS], "arguments": arguments}
            exec(compile("launch(*arguments)", f"{name} {seed}", "exec"), scope)
            verdicts[f"{name} {seed}"] = has_race(steps, dialect == "hip")
    hip.synchronize()
    print(json.dumps(verdicts))


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
