"""The GPUs that options name, and what a source file can tell of them."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterable, Iterator, Sequence

from anyhip.base.errors import CompileError
from anyhip.compiler.options import Target

# Those of the CUDA release that anyhip follows. Those of other releases may be named too.
CAPABILITIES = (50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 101, 103, 120, 121)
_OTHER_CAPABILITIES = (20, 21, 30, 32, 35, 37, 88, 110)
_NVIDIA = re.compile(r"(?:sm|compute|lto)_(\d+)([af]?)")
_AMD = re.compile(r"gfx(?:(\d+)[\da-f]{2}|(\d+)(?:-\d)?-generic)(?::[\w-]+[-+])*")

_COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_COMPARE |= {"==": operator.eq, "!=": operator.ne}
# Each use of the macro: a test of whether it is defined, a whole comparison, or anything else.
_BEFORE_TEST = re.compile(rb"(?:\bdefined\s*\(?|\bifn?def)\s*$")
_BEFORE_COMPARISON = re.compile(rb"(?:\(|&&|\|\||if)\s*$")
_USE = re.compile(
    rb"__CUDA_ARCH__\b(?:\s*([<>]=?|[=!]=)\s*([1-9]\d*|0)(?=[ \t]*(?:[)\r\n]|&&|\|\||/[/*])))?"
)


def named_targets(names: Iterable[str], wide_warps: bool) -> list[Target]:
    """The targets for names such as sm_80 and gfx90a, oldest first. `wide_warps` is
    `-mwavefrontsize64`; without it, warps have 64 lanes only if all these GPUs' do."""
    nvidia, widths = set[Target](), set[int]()
    for name in names:
        if match := _AMD.fullmatch(name):
            widths.add(64 if 0 < int(match[1] or match[2]) < 10 else 32)
        elif name != "amdgcnspirv":
            nvidia.update(_nvidia_targets(name))
            widths.add(32)
    warp_size = 64 if wide_warps or widths == {64} else 32
    return [each._replace(warp_size=warp_size) for each in sorted(nvidia) or [Target()]]


def _nvidia_targets(name: str) -> list[Target]:
    if name in ("all", "all-major"):
        return [Target(each) for each in CAPABILITIES if name == "all" or each % 10 == 0]
    match = _NVIDIA.fullmatch(name)
    if not match or int(match[1]) not in (*CAPABILITIES, *_OTHER_CAPABILITIES):
        raise CompileError(
            f"anyhip: error: unsupported GPU architecture {name!r}: name one like sm_80 or gfx1030"
        )
    return [Target(int(match[1]), suffix=match[2])]


def device_macros(target: Target) -> Iterator[str]:
    """Options that show CUDA source which target its device pass is for."""
    value = 10 * target.capability
    yield from ("-U__CUDA_ARCH__", f"-D__CUDA_ARCH__={value}")
    if target.suffix:
        yield f"-D__CUDA_ARCH_FAMILY_SPECIFIC__={value}"
    if target.suffix == "a":
        yield f"-D__CUDA_ARCH_SPECIFIC__={value}"
        yield f"-D__CUDA_ARCH_FEAT_SM{target.capability}_ALL"


def lookalikes(target: Target, others: Sequence[Target], texts: Iterable[bytes]) -> list[Target]:
    """Those of `others` that preprocess as `target` did, when it read these texts.

    Projects name up to a dozen targets, and few files tell any of them apart.
    """
    alike = [other for other in others if not (other.suffix or target.suffix)]
    for text in texts:
        for use in _USE.finditer(text):
            before = text[max(use.start() - 32, 0) : use.start()]
            if use[1] and _BEFORE_COMPARISON.search(before):
                compare, bound = _COMPARE[use[1].decode()], int(use[2])
                outcome = compare(10 * target.capability, bound)
                alike = [each for each in alike if compare(10 * each.capability, bound) == outcome]
            elif not _BEFORE_TEST.search(before) and not _in_comment(text, use.start()):
                return []
    return alike


def _in_comment(text: bytes, at: int) -> bool:
    """True only for a comment that is plain to see from the line alone."""
    line = text[text.rfind(b"\n", 0, at) + 1 : at]
    return re.fullmatch(rb"[^\"/]*(//.*|/\*[^*]*)", line) is not None
