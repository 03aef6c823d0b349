"""Inline PTX gives on the CPU what it gives on a GPU."""

import numpy as np
import pytest

import anyhip as hip

A, B = np.random.default_rng(0).integers(0, 1 << 32, (2, 64), "u8")
LANE = np.arange(64, dtype="u8") % 32
BYTES = np.stack([A, B], 1).astype("u4").view("u1").astype("u8")
SIGNED = A.astype("u4").view("i4").astype("i8")
TOP = SIGNED >> 24

CASES = {
    "mov.u32 %0, %%laneid;": LANE,
    "mov.u32 %0, %%lanemask_le;": (2 << LANE) - 1,
    "mul.hi.u32 %0, %1, %2;": A * B >> 32,
    "mad.lo.s32 %0, %1, 3, %2;": A * 3 + B,
    "bfe.u32 %0, %1, 5, 9;": A >> 5 & 511,
    "bfe.s32 %0, %1, 28, 4;": SIGNED >> 28,
    "bfi.b32 %0, %1, %2, 8, 4;": B & 0xFFFFF0FF | (A & 15) << 8,
    "shl.b32 %0, %1, 40;": 0 * A,
    "shf.l.wrap.b32 %0, %1, %2, 7;": B << 7 | A >> 25,
    "lop3.b32 %0, %1, %2, 0xff, 0xEA;": A & B | 255,
    "prmt.b32 %0, %1, %2, 0x5140;": BYTES[:, [0, 4, 1, 5]] @ (1 << np.arange(0, 32, 8, "u8")),
    "{ .reg .u32 t; add.cc.u32 t, %1, %2; addc.u32 %0, 7, 0; }": 7 + (A + B >> 32),
    "{ .reg .pred p; setp.lt.u32 p, %1, %2; mov.u32 %0, 1; @p mov.u32 %0, 2; }": 1 + (A < B),
    "{ .reg .b16 l, h; mov.b32 {l, h}, %1; mov.b32 %0, {h, l}; }": A << 16 | A >> 16,
    "{.reg .f32 f; cvt.rn.f32.s32 f, %1; mul.f32 f, f, 0f33800000; cvt.rmi.s32.f32 %0, f;}": TOP,
    "ld.global.nc.u32 %0, [%3+256];": B,
    "shfl.sync.down.b32 %0, %1, 1, 31, -1;": np.where(LANE < 31, np.roll(A, -1), A),
    "{ .reg .pred p; setp.eq.u32 p, %1, %1; vote.sync.ballot.b32 %0, p, -1; }": 0 * SIGNED - 1,
}


def test_common_instructions(device):
    statements = "".join(
        f'asm volatile("{text}" : "=r"(r) : "r"(in[t]), "r"(in[64 + t]), "l"(in + t));'
        f"out[{row} * 64 + t] = r;\n"
        for row, text in enumerate(CASES)
    )
    source = f"""__global__ void k(const unsigned *in, unsigned *out) {{
      unsigned r, t = threadIdx.x;
      {statements}
    }}"""
    out = hip.zeros((len(CASES), 64), "u4")
    hip.compile(source).kernel("k")[1, 64](hip.array(np.stack([A, B]).astype("u4")), out)
    for row, (text, expected) in zip(out.numpy(), CASES.items(), strict=True):
        np.testing.assert_array_equal(row, expected.astype("u4"), text)


UNKNOWN = '__global__ void k(int *p) {\n  asm volatile("mov.u32 %0, %%nsmid;" : "=r"(*p));\n}'


def test_unknown_assembly_is_named_with_its_line():
    with pytest.raises(hip.CompileError, match=r"<source>:2: .*`mov.u32 %0, %nsmid;`"):
        hip.compile(UNKNOWN)


def test_code_for_nvidia_alone_fails_on_the_cpu_when_it_is_launched(on_cpu):
    kernel = hip.compile(UNKNOWN, options=["--nvidia-only"]).kernel("k")
    with pytest.raises(hip.CompileError, match=r"<source>:2: .*nsmid"):
        kernel[1, 1](hip.zeros(1, "i4"))
