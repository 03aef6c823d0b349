"""PTX to try, by family. `harness.py` explains the notation."""

import itertools
import re


def each(*patterns):
    """Every way to choose among `(a|b)`. `@1` repeats the first choice, and `#1` its digits."""
    found = []
    for pattern in patterns:
        parts = re.split(r"\(([^()]*\|[^()]*)\)", pattern)
        for chosen in itertools.product(*(part.split("|") for part in parts[1::2])):
            text = "".join(itertools.chain(*zip(parts[::2], [*chosen, ""], strict=True)))
            for number, choice in enumerate(chosen, 1):
                text = text.replace(f"@{number}", choice)
                text = text.replace(f"#{number}", re.sub(r"\D", "", choice))
            found.append(text)
    return found


def many(kind, count):
    return "{" + ", ".join([f"<{kind}>"] * count) + "}"


INTEGERS = each(
    "(add|sub|min|max|div|rem|mul.hi|mul.lo).(u16|s16|u32|s32|u64|s64) <=i#2>, <i#2>, <i#2>",
    "(add|sub).sat.s32 <=i32>, <i32>, <i32>",
    "mul.wide.(u|s)16 <=i32>, <i16>, <i16>",
    "mad.wide.(u|s)32 <=i64>, <i32>, <i32>, <i64>",
    "(mad.lo|mad.hi|sad).(u16|s32|u32|s64) <=i#2>, <i#2>, <i#2>, <i#2>",
    "(mad|mad24).hi.sat.s32 <=i32>, <i32>, <i32>, <i32>",
    "mul24.(lo|hi).(u|s)32 <=i32>, <i32>, <i32>",
    "mad24.(lo|hi).(u|s)32 <=i32>, <i32>, <i32>, <i32>",
    "(abs|neg).(s16|s32|s64) <=i#2>, <i#2>",
    "dp4a.(u|s)32.(u|s)32 <=i32>, <i32>, <i32>, <i32>",
    "dp2a.(lo|hi).(u32.s32|s32.u32) <=i32>, <i32>, <i32>, <i32>",
    "(add|sub).cc.(u32|s64) <=i#2>, <i#2>, <i#2>; @1c.cc.@2 <=i#2>, <i#2>, <i#2>;"
    " @1c.@2 <=i#2>, 0, 0",
    "mad.(lo|hi).cc.(u32|s32|u64) <=i#2>, <i#2>, <i#2>, <i#2>;"
    " madc.hi.cc.@2 <=i#2>, <i#2>, <i#2>, <i#2>; madc.lo.@2 <=i#2>, 1, 2, 3",
    "add.cc.u32 <=i32>, <i32>, <i32>; subc.u32 <=i32>, 9, 2",
    "sub.cc.u32 <=i32>, <i32>, <i32>; addc.u32 <=i32>, 9, 2",
    "(add|min|max).(u|s)16x2 <=i32>, <i32>, <i32>",
    "(min|max).relu.(s16x2|s32) <=i32>, <i32>, <i32>",
)

BITS = each(
    "(and|or|xor).(b16|b64) <=i#2>, <i#2>, <i#2>",
    "(and|or|xor).pred <=p>, <p>, <p>",
    "(not|mov).pred <=p>, <p>",
    "(not|cnot).(b16|b32) <=i#2>, <i#2>",
    "shl.(b16|b32|b64) <=i#1>, <i#1>, <count>",
    "shr.(b16|s16|u32|s32|u64|s64) <=i#1>, <i#1>, <count>",
    "shf.(l|r).(wrap|clamp).b32 <=i32>, <i32>, <i32>, <count>",
    "(popc|clz).(b32|b64) <=i32>, <i#2>",
    "brev.(b32|b64) <=i#1>, <i#1>",
    "bfind(|.shiftamt).(u32|s32|u64|s64) <=i32>, <i#2>",
    "bfe.(u32|s32|u64|s64) <=i#1>, <i#1>, <count>, <count>",
    "bfi.(b32|b64) <=i#1>, <i#1>, <i#1>, <count>, <count>",
    "bmsk.(clamp|wrap).b32 <=i32>, <count>, <count>",
    "szext.(clamp|wrap).(u|s)32 <=i32>, <i32>, <count>",
    "{ .reg .b32 b, n; and.b32 b, <count>, 31; rem.u32 n, <count>, 13; sub.s32 n, n, 6;"
    " fns.b32 <=i32>, <i32>, b, n; }",
    "prmt.b32(|.f4e|.b4e|.rc8|.ecl|.ecr|.rc16) <=i32>, <i32>, <i32>, <i32>",
    "lop3.b32 <=i32>, <i32>, <i32>, <i32>, (0|0x1B|0xEA|0x96|255)",
    "lop3.b32 <=i32>, <i32>, <i32>, <i32>, (0xf0 & 0xcc) ^ ~0xaa & 0xff",
    "lop3.(or|and).b32 <=i32>|<=p>, <i32>, <i32>, <i32>, 0x80, <p>",
    "mov.b64 {<=i32>, <=i32>}, <i64>",
    "mov.b64 {<=i16>, _, <=i16>, <=i16>}, <i64>",
    "mov.b64 <=i64>, {<i16>, <i16>, <i16>, <i16>}",
    "{ .reg .b8 a, b, c, d; mov.b32 {a, b, c, d}, <i32>; mov.b32 <=i32>, {d, a, c, b}; }",
    "{ .reg .v2 .u32 v; mov.v2.u32 v, {<i32>, <i32>}; sub.u32 <=i32>, v.y, v.x; }",
    "mov.u64 <=i64>, (-1 >> 1|-1U >> 1|017 + 0b11 * 2|-7 / 2|1 ? 2 : 3|!0 + WARP_SZ|3 < 4 && 1)",
    "mov.f32 <=f32>, (1.5|-2.5e-3|0f7F800000|0d3FF8000000000000|0.1 + 1.)",
    "mov.f64 <=f64>, (0.1|0d3FF8000000000001)",
)

COMPARISONS = each(
    "setp.(eq|ne|lt|le|gt|ge).(s32|u64) <=p>, <i#2>, <i#2>",
    "setp.(lo|ls|hi|hs).u16 <=p>, <i16>, <i16>",
    "setp.(eq|ne|lt|le|gt|ge|equ|neu|ltu|leu|gtu|geu|num|nan).f32 <=p>, <f32>, <f32>",
    "setp.lt.(and|or|xor).s32 <=p>|<=p>, <i32>, <i32>, !<p>",
    "setp.(eq|gtu)(|.ftz).(f32|f16) <=p>, <@3>, <@3>",
    "setp.le.f64 <=p>, <f64>, <f64>",
    "setp.lt.f16x2 <=p>|<=p>, <f16x2>, <f16x2>",
    "set.lt.(u32|f32).(s16|f64) <=i32>, <@2>, <@2>",
    "set.ge.or.s32.f32 <=i32>, <f32>, <f32>, <p>",
    "set.gt.(f16|u16).f16 <=i16>, <f16>, <f16>",
    "set.gt.f16.f32 <=i16>, <f32>, <f32>",
    "set.gt.u32.f16 <=i32>, <f16>, <f16>",
    "set.neu.(f16x2|u32).f16x2 <=i32>, <f16x2>, <f16x2>",
    "selp.(b16|f32|u64) <=@1>, <@1>, <@1>, <p>",
    "slct.b32.s32 <=i32>, <i32>, <i32>, <i32>",
    "slct(|.ftz).u64.f32 <=i64>, 1, 2, <f32>",
    "testp.(finite|infinite|number|notanumber|normal|subnormal).(f32|f64) <=p>, <@2>",
)

FLOATS = each(
    "(add|sub|mul|div).(rn|rz|rm|rp).(f32|f64) <=@3>, <@3>, <@3>",
    "(add|mul)(.ftz|.sat|.rz.ftz.sat).f32 <=f32>, <f32>, <f32>",
    "div.rn.ftz.f32 <=f32>, <f32>, <f32>",
    "fma.(rn|rz|rm|rp).(f32|f64) <=@2>, <@2>, <@2>, <@2>",
    "(fma|mad).rn(.ftz|.sat).f32 <=f32>, <f32>, <f32>, <f32>",
    "(rcp|sqrt).(rn|rz|rm|rp).(f32|f64) <=@3>, <@3>",
    "(abs|neg)(.f32|.ftz.f32) <=f32>, <f32>",
    "(abs|neg).(f64|f16|f16x2|bf16|bf16x2) <=@2>, <@2>",
    "(min|max)(|.NaN|.ftz).(f32|f16|f16x2) <=@3>, <@3>, <@3>",
    "(min|max).(f64|bf16|bf16x2) <=@2>, <@2>, <@2>",
    "copysign.(f32|f64) <=@1>, <@1>, <@1>",
    "(add|sub|mul)(|.ftz|.sat).(f16|f16x2) <=@3>, <@3>, <@3>",
    "fma.rn(|.ftz|.sat|.relu).(f16|f16x2) <=@2>, <@2>, <@2>, <@2>",
    "fma.rn(|.relu).(bf16|bf16x2) <=@2>, <@2>, <@2>, <@2>",
    "{ .reg .(f32|f64) t; mul.rn.@1 t, <@1>, <@1>; add.rn.@1 <=@1>, t, <@1>; }",
)

APPROXIMATIONS = each(
    "(rcp|sqrt|rsqrt|ex2|lg2).approx(|.ftz).f32 <=f32>, <f32>",
    "tanh.approx.f32 <=f32>, <f32>",
    "(sin|cos).approx(|.ftz).f32 <=f32>, <angle>",
    "div.(approx|full)(|.ftz).f32 <=f32>, <f32>, <f32>",
    "(rcp.approx.ftz|rsqrt.approx|rsqrt.approx.ftz).f64 <=f64>, <f64>",
    "(ex2|tanh).approx.(f16|f16x2) <=@2>, <@2>",
)

CONVERSIONS = each(
    "cvt(|.sat).(u8|s8|u16|s16).(u32|s32) <=i32>, <i32>",
    "cvt.(u32|s64).(u8|s8|s16|u32|s32) <=i#1>, <i32>",
    "cvt.sat.(u32|s32).(u64|s64) <=i32>, <i64>",
    "cvt.sat.(u64.s64|s64.u64) <=i64>, <i64>",
    "cvt.rzi.(u8|s8|u16|s16|u32|s32).(f16|f32|f64) <=i32>, <@2>",
    "cvt.rzi.(u64|s64).(f16|f32|f64) <=i64>, <@2>",
    "cvt.(rni|rmi|rpi|rpi.ftz).s32.f32 <=i32>, <f32>",
    "cvt.(rni|rzi|rmi|rpi).(f16|f32|f64).@2 <=@2>, <@2>",
    "cvt.(rn|rz|rm|rp).(f16|f32|f64).(s32|u64|s64) <=@2>, <i#3>",
    "cvt.rn.(f16|f32).(u8|s16|u16) <=@1>, <i16>",
    "cvt.(rn|rz|rm|rp).f16.(f32|f64) <=f16>, <@2>",
    "cvt.(rn|rz|rm|rp|rn.ftz|rn.sat).f32.f64 <=f32>, <f64>",
    "cvt(.sat|.ftz|.ftz.sat).f32.f32 <=f32>, <f32>",
    "cvt.(f32|f64).f16 <=@1>, <f16>",
    "cvt(|.ftz).f64.f32 <=f64>, <f32>",
    "cvt.f32.bf16 <=f32>, <bf16>",
    "cvt.(rn|rz)(|.relu).(f16|bf16).f32 <=@3>, <f32>",
    "cvt.rn.satfinite.(f16|bf16).f32 <=@1>, <f32>",
    "cvt.(rn|rz.relu).(f16x2|bf16x2).f32 <=@2>, <f32>, <f32>",
    "cvt.rna(|.satfinite).tf32.f32 <=i32>, <f32>",
    "cvt.pack.sat.(u16|s16).s32 <=i32>, <i32>, <i32>",
    "cvt.pack.sat.(u8|s8|u4|s4|u2|s2).s32.b32 <=i32>, <i32>, <count>, <i32>",
)

# An H200 emulates these, and departs from PTX's manual where a scalar one saturates to an unsigned
# word or to part of a word, or compares with an unsigned one, and where `vmad` scales or saturates
# unsigned words. Those are left out.
VIDEO = each(
    "v(add|sub|absdiff|min|max).(u32.u32.s32|s32.s32.u32|s32.s32.u32.sat) <=i32>, <i32>, <i32>",
    "v(min|max).u32.u32.s32.sat <=i32>, <i32>, <i32>",
    "vsub.s32.s32.s32(|.sat).(add|min|max) <=i32>, <i32>.h1, <i32>, <i32>",
    "v(shl|shr).(u32.u32|s32.s32).u32(|.sat).(clamp|wrap) <=i32>, <i32>, <count>",
    "v(shl|shr).u32.u32.u32.clamp.add <=i32>, <i32>, <count>, <i32>",
    "vset.(u32.s32|s32.s32).(lt|eq).add <=i32>, <i32>.b3, <i32>.h0, <i32>",
    "vset.u32.u32.ge <=i32>.b2, <i32>, <i32>, <i32>",
    "vset.s32.u32.gt <=i32>, <i32>, <i32>",
    "vmad.(u32.u32.u32|s32.s32.u32)(|.po) <=i32>, <i32>.h0, <i32>, <i32>",
    "vmad.s32.s32.s32(|.sat) <=i32>, -<i32>.b1, <i32>.h1, <i32>",
    "vmad.s32.u32.u32(|.sat) <=i32>, <i32>.h0, <i32>.h1, -<i32>",
    "v(add|sub|avrg|absdiff|min|max)(2|4).(u32.u32.u32.sat|s32.s32.s32.sat|s32.u32.s32.add)"
    " <=i32>, <i32>, <i32>, <i32>",
    "vsub2.s32.s32.u32(|.add) <=i32>.h1, <i32>.h02, <i32>.h31, <i32>",
    "vadd4.u32.s32.u32(|.add) <=i32>.b20, <i32>.b0527, <i32>.b1164, <i32>",
    "vset(2|4).(u32.u32|s32.s32).(lt|ne)(|.add) <=i32>, <i32>, <i32>, <i32>",
)

_CELL = "{ .reg .b64 p; mov.b64 p, <own>; "
_SHARED = (
    "{ .shared .align 16 .b8 s[4096]; .reg .b32 p, q; mov.u32 p, %tid.x; mov.u32 q, s;"
    " mad.lo.u32 p, p, 16, q; "
)


def _atomic(start, space, operation, kind, operands=1):
    bits = re.sub(r"\D", "", kind.replace("16x2", "32"))
    values = ", ".join([f"<{kind}>"] * operands)
    result = f"<={kind}>, " * operation.startswith("atom")
    operation = operation.replace(".", f"{space}.", 1)
    return (
        f"{start}st{space}.b{bits} [p], <{kind}>; {operation} {result}[p], {values};"
        f" ld{space}.b{bits} <={kind}>, [p]; }}"
    )


MEMORY = [
    *each(
        "ld(|.global|.global.nc|.volatile|.relaxed.gpu|.acquire.sys.global).(s8|u16|b32)"
        " <=i32>, [<table>+4]",
        "ld.global(.ca|.cg|.cs|.lu|.cv|.L1::no_allocate.L2::128B).s16 <=i64>, [<table>+-2]",
        "ldu.global.f32 <=f32>, [<tile>]",
        "ld(|.volatile|.relaxed.gpu).v2.u64 {<=i64>, <=i64>}, [<table>]",
        "ld(|.volatile).v4.(s8|u16|b32) {<=i32>, <=i32>, <=i32>, <=i32>}, [<table>]",
        "{ .reg .b128 w; ld(|.relaxed.sys).b128 w, [<table>]; mov.b128 {<=i64>, <=i64>}, w; }",
        _CELL + "st(|.cg|.wt|.volatile|.release.gpu).v4.u16 [p], {<i16>, <i16>, 7, <i16>};"
        " fence.acq_rel.gpu; st.u8 [p+1], <i32>; membar.gl; ld.u64 <=i64>, [p]; }",
        _SHARED + "st.shared.v2.u32 [p], {<i32>, <i32>}; bar.sync 0; xor.b32 q, p, 16;"
        " ld.shared::cta.u32 <=i32>, [s+20]; bar.sync 0; .reg .b64 g; cvt.u64.u32 g, p;"
        " cvta.shared.u64 g, g; ld.u32 <=i32>, [g+4]; isspacep.shared <=p>, g;"
        " isspacep.global <=p>, g; cvta.to.shared.u64 g, g; ld.shared.u32 <=i32>, [g]; }",
        "{ .local .align 4 .b32 a[4]; .reg .b64 g; st.local.u32 [a+8], <i32>;"
        " cvta.local.u64 g, a; ld.u32 <=i32>, [g+8]; isspacep.(local|global) <=p>, g; }",
        "isspacep.(global|shared|local|const) <=p>, <table>",
        "{ .reg .b64 c; createpolicy.fractional.L2::evict_last.b64 c, 0.5;"
        " prefetch.global.L2 [<table>]; ld.global.L2::cache_hint.u32 <=i32>, [<table>], c; }",
        _SHARED + "st.shared.v2.u64 [p], {-1, -1}; cp.async.(ca.shared.global [p], [<table>], 4"
        "|ca.shared.global [p], [<table>], 8, 3|cg.shared.global.L2::128B [p], [<table>], 16"
        "|cg.shared.global [p], [<table>], 16, <p>); cp.async.commit_group;"
        " cp.async.wait_group 0; ld.shared.v2.u64 {<=i64>, <=i64>}, [p]; }",
        _SHARED + "rem.u32 q, <count>, 17; cp.async.cg.shared.global [p], [<table>], 16, q;"
        " cp.async.wait_all; ld.shared.v2.u64 {<=i64>, <=i64>}, [p]; }",
    ),
    *(
        _atomic(_CELL, ".global", operation, kind)
        for operation, kind in map(
            str.split,
            each(
                "atom.(add|min|max).(u32|s32|u64) i#2",
                "atom.(min|max).s64 i64",
                "atom.(and|or|xor|exch).(b32|b64) i#2",
                "(atom|red).(inc|dec).u32 i32",
                "(atom|red).add.(f32|f64) @2",
                "atom.add.noftz.(f16|f16x2) @1",
                "atom.(acq_rel.gpu|relaxed.cta|acquire.sys).add.u32 i32",
                "red.release.gpu.max.s32 i32",
            ),
        )
    ),
    *(_atomic(_CELL, "", f"atom.cas.b{bits}", f"i{bits}", 2) for bits in (16, 32, 64)),
    *(_atomic(_SHARED, ".shared", f"atom.add.{kind}", kind) for kind in ("u32", "f32")),
]

_WARP = "{ .reg .b32 w, l; .reg .pred p, q; mov.u32 w, %tid.x; shr.u32 w, w, 5; mov.u32 l, %tid.x; "
_MBARRIER = (
    _WARP + ".shared .align 8 .b64 m; .shared .b32 s[256]; .reg .b64 t; .reg .b32 a;"
    " setp.eq.u32 p, l, 0; @p mbarrier.init.shared.b64 [m], 256; bar.sync 0;"
    " mov.u32 a, s; mad.lo.u32 a, l, 4, a; "
)

THREADS = each(
    "mov.u32 <=i32>, %(tid.x|tid.y|ntid.x|ctaid.x|nctaid.z|laneid|dynamic_smem_size)",
    "mov.u32 <=i32>, %lanemask_(eq|lt|le|gt|ge)",
    "shfl.sync.(up|down|bfly|idx).b32 <=i32>|<=p>, <i32>, <count>, (0|31|0x181f|0x1800|0x1007), -1",
    "vote.sync.(all|any|uni).pred <=p>, (|!)<rare>, -1",
    "vote.sync.ballot.b32 <=i32>, <p>, 0xffffffff",
    "match.any.sync.(b32|b64) <=i32>, <i#1>, -1",
    "{ .reg .b32 v; selp.b32 v, 1, 2, <rare>; match.all.sync.b32 <=i32>|<=p>, v, -1; }",
    "redux.sync.(add.s32|min.s32|min.u32|max.s32|max.u32|and.b32|or.b32|xor.b32) <=i32>, <i32>, -1",
    "{ .reg .pred p; .reg .b32 m, v; mov.pred p, <p>; vote.sync.ballot.b32 m, p, -1; mov.b32 v, 0;"
    " @p redux.sync.add.u32 v, <i32>, m; mov.b32 <=i32>, v; }",
    "bar.warp.sync -1; activemask.b32 <=i32>",
    "bar.red.popc.u32 <=i32>, 0, <p>",
    "barrier.red.(and|or).aligned.pred <=p>, 1, !<rare>",
    _WARP + "shr.u32 w, w, 1; add.u32 w, w, 1; bar.red.popc.u32 <=i32>, w, 64, <p>;"
    " bar.red.or.pred <=p>, w, 64, <rare>; bar.sync 0; }",
    # Each odd warp hands a word to the even one before it.
    _WARP + ".shared .b32 s[256]; .reg .b32 a, v; mov.u32 a, s; mad.lo.u32 a, l, 4, a;"
    " and.b32 v, w, 1; setp.eq.u32 p, v, 1; shr.u32 w, w, 1; add.u32 w, w, 1; @!p bra TAKE;"
    " st.shared.u32 [a], <i32>; bar.arrive w, 64; bra.uni END;"
    " TAKE: bar.sync w, 64; ld.shared.u32 v, [a+128]; END: mov.b32 <=i32>, v; bar.sync 0; }",
    _MBARRIER + "st.shared.u32 [a], <i32>; mbarrier.arrive.shared.b64 t, [m];"
    " WAIT: mbarrier.test_wait(.shared.b64 q, [m], t|.parity.shared.b64 q, [m], 0); @!q bra WAIT;"
    " ld.shared.u32 <=i32>, [s+1020]; mbarrier.test_wait.parity.shared.b64 <=p>, [m], 1;"
    " bar.sync 0; @p mbarrier.inval.shared.b64 [m]; }",
    _MBARRIER + "cp.async.ca.shared.global [a], [<table>], 4;"
    " cp.async.mbarrier.arrive(.noinc.shared.b64 [m]|.shared.b64 [m];"
    " mbarrier.arrive.shared.b64 _, [m]);"
    " WAIT: mbarrier.test_wait.parity.shared.b64 q, [m], 0; @!q bra WAIT;"
    " ld.shared.u32 <=i32>, [s+1020]; }",
    _MBARRIER + "@p mbarrier.arrive_drop.noComplete.shared.b64 t, [m], 6; bar.sync 0;"
    " setp.lt.u32 q, l, 250; @q mbarrier.arrive.shared.b64 t, [m]; bar.sync 0; mov.b32 a, 0;"
    " @p mbarrier.arrive.noComplete.shared.b64 t, [m], 3; @p mbarrier.pending_count.b64 a, t;"
    " mov.b32 <=i32>, a; }",
    "{ .reg .b32 t; mov.b32 t, <i32>; { .reg .b32 t; mov.b32 t, 99; } mov.b32 <=i32>, t; }",
    "{ .reg .b32 r<3>; .reg .pred p; and.b32 r0, <count>, 15; mov.b32 r1, 1;"
    " AGAIN: setp.eq.u32 p, r0, 0; @p bra DONE; mad.lo.u32 r1, r1, 3, r0; sub.u32 r0, r0, 1;"
    " /* ; */ bra AGAIN; DONE: mov.b32 <=i32>, r1; }",
    "{ .reg .b32 i; rem.u32 i, <count>, 3; ways: .branchtargets A, B, C; brx.idx i, ways;"
    " A: add.u32 i, i, 10; B: add.u32 i, i, 200; C: mov.b32 <=i32>, i; }",
    _CELL + ".reg .pred q; mov.pred q, <p>; st.u32 [p], 1; @q st.u32 [p], 2;"
    " @!q red.add.u32 [p], 5; nanosleep.u32 10; ld.u32 <=i32>, [p]; }",
)


def _mma(shape, types, counts, layouts="row.col", extra=""):
    """`counts` are the registers of D, A, B and C."""
    kinds = [_SMALL.get(type, "i32") for type in types.split(".")]
    kinds[0] = "=" + kinds[0].removeprefix("small_")
    operands = ", ".join(map(many, kinds, counts))
    return f"mma.sync.aligned.{shape}.{layouts}.{types}{extra} {operands}"


_SMALL = {"f16": "small_f16x2", "bf16": "small_bf16x2", "tf32": "small_tf32"}
_SMALL |= {"f32": "small_f32", "f64": "small_f64"}
_ROWS = (
    "{ .shared .align 16 .b8 s[512]; .reg .b32 p, q; mov.u32 p, %laneid; mov.u32 q, s;"
    " mad.lo.u32 p, p, 16, q; st.shared.v4.b32 [p], " + many("word", 4) + "; bar.warp.sync -1;"
    " mov.u32 p, %laneid; mul.lo.u32 p, p, 7; and.b32 p, p, 31; mad.lo.u32 p, p, 16, q; "
)

MATRICES = [
    *(
        f"{_ROWS}ldmatrix.sync.aligned.m8n8.x{n}{trans}.shared.b16 {many('=i32', n)}, [p]; }}"
        for n in (1, 2, 4)
        for trans in ("", ".trans")
    ),
    "movmatrix.sync.aligned.m8n8.trans.b16 <=i32>, <word>",
    _mma("m16n8k8", "f32.f16.f16.f32", (4, 2, 1, 4)),
    _mma("m16n8k8", "f16.f16.f16.f16", (2, 2, 1, 2)),
    _mma("m16n8k16", "f32.f16.f16.f32", (4, 4, 2, 4)),
    _mma("m16n8k16", "f16.f16.f16.f16", (2, 4, 2, 2)),
    _mma("m16n8k8", "f32.bf16.bf16.f32", (4, 2, 1, 4)),
    _mma("m16n8k16", "f32.bf16.bf16.f32", (4, 4, 2, 4)),
    _mma("m16n8k4", "f32.tf32.tf32.f32", (4, 2, 1, 4)),
    _mma("m16n8k8", "f32.tf32.tf32.f32", (4, 4, 2, 4)),
    _mma("m8n8k4", "f64.f64.f64.f64", (2, 1, 1, 2)),
    *(_mma("m8n8k4", "f32.f16.f16.f32", (8, 2, 2, 8), way) for way in ("row.col", "col.row")),
    _mma("m8n8k4", "f16.f16.f16.f16", (4, 2, 2, 4)),
    _mma("m8n8k4", "f32.f16.f16.f16", (8, 2, 2, 4), "row.row"),
    _mma("m8n8k16", "s32.s8.u8.s32", (2, 1, 1, 2)),
    _mma("m16n8k16", "s32.u8.s8.s32", (4, 2, 1, 4), "row.col.satfinite"),
    _mma("m16n8k32", "s32.s8.s8.s32", (4, 4, 2, 4)),
    _mma("m8n8k32", "s32.s4.u4.s32", (2, 1, 1, 2)),
    _mma("m16n8k32", "s32.u4.u4.s32", (4, 2, 1, 4)),
    _mma("m16n8k64", "s32.s4.s4.s32", (4, 4, 2, 4)),
    _mma("m8n8k128", "s32.b1.b1.s32", (2, 1, 1, 2), extra=".xor.popc"),
    _mma("m16n8k128", "s32.b1.b1.s32", (4, 2, 1, 4), extra=".and.popc"),
    _mma("m16n8k256", "s32.b1.b1.s32", (4, 4, 2, 4), extra=".and.popc"),
    *(
        _mma(shape, types, counts).replace("mma.", "mma.sp.") + f", <{pattern}>, {selector}"
        for shape, types, counts, pattern, selectors in [
            ("m16n8k16", "f32.f16.f16.f32", (4, 2, 2, 4), "two_of_four", (0, 3)),
            ("m16n8k32", "f32.bf16.bf16.f32", (4, 4, 4, 4), "two_of_four", (0, 1)),
            ("m16n8k8", "f32.tf32.tf32.f32", (4, 2, 2, 4), "one_of_two", (2,)),
            ("m16n8k16", "f32.tf32.tf32.f32", (4, 4, 4, 4), "one_of_two", (1,)),
            ("m16n8k32", "s32.s8.s8.s32", (4, 2, 2, 4), "two_of_four", (1,)),
            ("m16n8k64", "s32.u8.s8.s32", (4, 4, 4, 4), "two_of_four", (0,)),
            ("m16n8k64", "s32.s4.s4.s32", (4, 2, 2, 4), "two_of_four", (1,)),
            ("m16n8k128", "s32.s4.u4.s32", (4, 4, 4, 4), "two_of_four", (0,)),
        ]
        for selector in selectors
    ),
]

# For each shape and type of A and B: the registers of A and of B, and the accumulator's types.
_WMMA = [
    *((shape, "f16", 8, 8, ("f16", "f32")) for shape in ("m16n16k16", "m32n8k16", "m8n32k16")),
    ("m16n16k16", "bf16", 4, 4, ("f32",)),
    ("m32n8k16", "bf16", 8, 2, ("f32",)),
    ("m8n32k16", "bf16", 2, 8, ("f32",)),
    ("m16n16k16", "s8", 2, 2, ("s32",)),
    ("m32n8k16", "u8", 4, 1, ("s32",)),
    ("m8n32k16", "s8", 1, 4, ("s32",)),
    ("m16n16k8", "tf32", 4, 4, ("f32",)),
    ("m8n8k4", "f64", 1, 1, ("f64",)),
    ("m8n8k32", "s4", 1, 1, ("s32",)),
    ("m8n8k128", "b1", 1, 1, ("s32",)),
]


def _wmma(shape, type, a_count, b_count, accumulators):
    word, few = "f64" if type == "f64" else "i32", type in ("s4", "b1")
    stride = {"b1": 256, "s4": 64}.get(type, 48)
    for matrix, count in ("a", a_count), ("b", b_count):
        for layout in [{"a": "row", "b": "col"}[matrix]] if few else ["row", "col"]:
            registers = many(f"={word}", count)
            yield (
                f"wmma.load.{matrix}.sync.aligned.{layout}.{shape}.{type} {registers}, [<tile>]"
                + (f", {stride}" * (layout == "row" or matrix == "b"))
            )
    for total in accumulators:
        count = 2 if shape.startswith("m8n8") else 4 if total == "f16" else 8
        small = _SMALL.get(total, "i32")
        if type != "bf16":
            for layout in "row", "col":
                way = f"sync.aligned.{layout}.{shape}.global.{total}"
                yield f"wmma.load.c.{way} {many(f'={word}', count)}, [<tile>], 40"
                loads = "".join(f" ld.b32 <=i32>, [p+{128 * n}];" for n in range(count))
                yield (
                    "{ .reg .b64 p; .reg .b32 l; mov.b64 p, <common>; bar.warp.sync -1;"
                    f" wmma.store.d.{way} [p], {many('f64' if word == 'f64' else 'word', count)};"
                    f" bar.warp.sync -1; mov.u32 l, %laneid; mad.wide.u32 p, l, 4, p;{loads} }}"
                )
        types = f"{total}.{total}" if type == "f16" else f"{total}.{type}.{type}.{total}"
        operands = [many("=" + small.removeprefix("small_"), count)]
        operands += [many(_SMALL.get(type, "i32"), n) for n in (a_count, b_count)]
        for layouts in ["row.col"] if few or shape != "m16n16k16" else ["row.col", "col.row"]:
            yield (
                f"wmma.mma{'.xor.popc' * (type == 'b1')}.sync.aligned.{layouts}.{shape}.{types}"
                f" {', '.join(operands)}, {many(small, count)}"
            )


FRAGMENTS = [case for row in _WMMA for case in _wmma(*row)]

FAMILIES = {
    "integers": INTEGERS,
    "bits": BITS,
    "comparisons": COMPARISONS,
    "floats": FLOATS,
    "approximations": APPROXIMATIONS,
    "conversions": CONVERSIONS,
    "video": VIDEO,
    "memory": MEMORY,
    "threads": THREADS,
    "matrices": MATRICES,
    "fragments": FRAGMENTS,
}
