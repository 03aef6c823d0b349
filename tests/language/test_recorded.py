"""Every maths function, intrinsic, conversion and atomic against nvcc's answers on a GPU."""

import os
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from language.recorded.families import FAMILIES, THREADS, Error, kernel_source, source

import anyhip as hip
from anyhip.compiler.frontend.arithmetic import PRECISION_OPTIONS

ANSWERS = np.load(Path(__file__).with_name("recorded") / "answers.npz")
# On the CPU: one thread at a time, then short vectors, long ones, and ones that span rows.
SHAPES = [(1, 1), (8, 1), (32, 1), (5, 4)]


def blocks_for(name, device):
    """Each shape is a compilation on the CPU, so there most families try all only on request."""
    is_small = len(FAMILIES[name].expressions) < 40 and not FAMILIES[name].flags
    is_thorough = "ANYHIP_TEST_SEEDS" in os.environ or device.properties.kind != "cpu"
    return SHAPES if is_small or is_thorough else SHAPES[:2]


@cache
def module(flags):
    """One for all the families that have these flags."""
    kernels = [
        kernel_source(f"run_{name}", family.type, family.expressions)
        for name, family in FAMILIES.items()
        if family.flags == flags
    ]
    options = [word for flag in flags for word in PRECISION_OPTIONS[flag.lstrip("-")]]
    return hip.compile(source(kernels), options=["-D__CUDACC__", "-w", *options])


def run(name, block):
    family = FAMILIES[name]
    results = hip.zeros((len(family.expressions), THREADS + 1), "u8")
    operands, cells = hip.array(ANSWERS[f"{name}.operands"]), hip.zeros(THREADS, "u8")
    grid = -(-THREADS // (block[0] * block[1]))
    module(family.flags).kernel(f"run_{name}")[grid, block](results, operands, cells, 0)
    return results.numpy()


def values(words, type):
    """`type` is a letter and a size, where "b" is bfloat16."""
    if type == "b2":
        return (words.astype("u4") << 16).view("f4")
    return words.astype(f"u{type[1]}").view(type)


def row_values(row):
    type = f"{chr(int(row[-1]) >> 8)}{int(row[-1]) & 0xFF}"
    return values(row[:-1], type), type


def agrees(got, want, error, operands):
    """For each thread. Both sides may be off by the whole error, in opposite directions."""
    (a, type), (b, _) = row_values(got), row_values(want)
    same = (got[:-1] == want[:-1]) | (np.isnan(a) & np.isnan(b))
    same |= np.logical_not(error.where(*operands[:2]))
    if not error.ulps:
        return same
    sign = np.uint64(1 << (8 * int(type[1]) - 1))
    steps = np.maximum(got, want)[:-1] - np.minimum(got, want)[:-1]
    steps = np.where(steps >= sign // 2, (got[:-1] & ~sign) + (want[:-1] & ~sign), steps)
    near = (steps <= 2 * error.ulps) | (abs(a.astype("f8") - b) <= 2 * error.absolute)
    zeros = (a == 0) & (b == 0)  # Their signs must agree.
    return same | (near & ~zeros & ~np.isnan(a) & ~np.isnan(b))


@pytest.mark.parametrize("name", FAMILIES)
@np.errstate(all="ignore")
def test_answers_are_nvccs(name, device):
    family, wrong = FAMILIES[name], []
    expressions = [text.decode() for text in ANSWERS[f"{name}.expressions"]]
    recorded = dict(zip(expressions, ANSWERS[f"{name}.answers"], strict=True))
    type = {"float": "f4", "double": "f8", "__half": "f2", "__nv_bfloat16": "b2"}
    operands = values(ANSWERS[f"{name}.operands"], type.get(family.type, "u8"))
    blocks = blocks_for(name, device)
    first, *others = (run(name, block) for block in blocks)
    for row, (expression, error) in enumerate(family.expressions.items()):
        got, want = first[row], recorded[expression]
        assert row_values(got)[1] == row_values(want)[1], f"the type of {expression}"
        error = error if isinstance(error, Error) else Error(error)
        comparisons = [("nvcc's code", want, error)]
        comparisons += [(b, o[row], Error(0)) for b, o in zip(blocks[1:], others, strict=True)]
        for whose, other, allowed in comparisons:
            for at in np.flatnonzero(~agrees(got, other, allowed, operands))[:2]:
                ours, theirs = row_values(got)[0][at], row_values(other)[0][at]
                wrong.append(f"{expression} of {operands[:, at]} is {ours}; {whose}: {theirs}")
    assert not wrong, "\n".join(wrong)
