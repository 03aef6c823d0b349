"""Each family of instructions gives what nvcc's code gave on an H200."""

from functools import cache

import numpy as np
import pytest
from compiler.ptx import harness
from compiler.ptx.cases import FAMILIES

import anyhip as hip

recorded = cache(harness.recorded)
# The others are of one thread alone, and compile soonest for fibers.
TOGETHER = ("memory", "threads", "matrices", "fragments")


def numbers(rows, kind):
    """As floats, if that is what they are."""
    if kind.endswith("x2"):
        return np.stack([numbers(rows >> np.uint64(n), kind[:-2]) for n in (0, 16)], -1)
    if kind == "bf16":
        return numbers(rows << np.uint64(16), "f32")
    size = harness.bits_of(kind) // 8
    return rows.astype(f"u{size}").view(f"f{size}") if kind in harness.FORMATS else rows


def differ(got, expected, kind, approximate):
    """For each thread. All NaNs are alike, and the two zeros are not."""
    got, expected = numbers(got, kind), numbers(expected, kind)
    same = got == expected
    if got.dtype.kind == "f":
        same &= np.signbit(got) == np.signbit(expected)
        if approximate:
            error = 2e-3 if got.itemsize == 2 else 2e-5
            floor = max(np.finfo(got.dtype).smallest_subnormal, 1e-6 * (approximate == "absolute"))
            with np.errstate(all="ignore"):
                same |= np.isclose(got, expected, rtol=error, atol=floor)
        same |= np.isnan(got) & np.isnan(expected)
    return ~same.reshape(len(same), -1).all(1)


def mismatches(family, cases, load):
    source, inputs, count = harness.kernel_for(cases)
    threads = harness.threads_of(family)
    out = hip.zeros((count, harness.THREADS), "u8")
    arguments = hip.array(inputs), out, hip.array(harness.TABLE)
    load(source)[1, threads](*arguments, hip.zeros(harness.SCRATCH_BYTES, "i1"))
    for case, rows in harness.split(cases, out.numpy()[:, :threads]).items():
        approximate = family == "approximations" and (
            "absolute" if case.startswith(("sin", "cos", "lg2")) else "relative"
        )
        for got, expected, kind in zip(
            rows, recorded()[case], harness.outputs_of(case), strict=True
        ):
            if len(wrong := np.flatnonzero(differ(got, expected, kind, approximate))):
                given = harness.kernel_for([case])[1]
                examples = (
                    f"thread {t} {[f'{v:x}' for v in given[:, t]]}: {got[t]:x}, not {expected[t]:x}"
                    for t in wrong[:: len(wrong) // 4 + 1]
                )
                yield f"{case}\n    {len(wrong)} wrong; " + "; ".join(examples)
                break


def compiled(source):
    return hip.compile(source).kernel("k")


def runnable(device, cases):
    """The CPU has DPX's instructions, which only newer GPUs have."""
    if device.properties.kind == "cpu" or device.properties.capability >= (9, 0):
        return cases
    return [case for case in cases if not ("relu.s" in case or "16x2 <=i32>" in case)]


@pytest.mark.parametrize("family", FAMILIES)
def test_answers(device, lower_as, family):
    if family not in TOGETHER:
        lower_as("fibers")
    wrong = list(mismatches(family, runnable(device, FAMILIES[family]), compiled))
    assert not wrong, "\n".join(wrong)


def test_answers_in_vectors(on_cpu):
    cases = [case for family in FAMILIES if family not in TOGETHER for case in FAMILIES[family]]
    exact = [case for case in cases if case not in FAMILIES["approximations"]]
    assert not list(mismatches("mixed", exact[::17], compiled))


@pytest.mark.parametrize("family", ["threads", "matrices"])
def test_answers_on_fibers(on_cpu, lower_as, family):
    lower_as("fibers")
    cases = [case for case in FAMILIES[family] if "bar" in case or "m16n8k16.row.col.f32.f" in case]
    assert not list(mismatches(family, cases, compiled))
