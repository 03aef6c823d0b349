"""Gives NVIDIA's results to the arithmetic that C++ leaves undefined or open.

LLVM takes an oversized shift or conversion as leave to do anything, so this runs before any
optimisation. IR is large then, and each change is within one line, so it works on the text.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from anyhip.compiler import toolchain

_FLUSH, _KEEP = "-fgpu-flush-denormals-to-zero", "-fno-gpu-flush-denormals-to-zero"
_FAST, _ROUGH_DIVISION, _ROUGH_ROOT = (
    "__USE_FAST_MATH__",
    "__ANYHIP_ROUGH_DIV",
    "__ANYHIP_ROUGH_SQRT",
)
# The options of nvcc and NVRTC, as options of the device pass.
PRECISION_OPTIONS = {
    "use_fast_math": [_FLUSH, f"-D{_FAST}", f"-D{_ROUGH_DIVISION}", f"-D{_ROUGH_ROOT}"],
    "ftz=true": [_FLUSH],
    "ftz=false": [_KEEP],
    "prec-div=true": [f"-U{_ROUGH_DIVISION}"],
    "prec-div=false": [f"-D{_ROUGH_DIVISION}"],
    "prec-sqrt=true": [f"-U{_ROUGH_ROOT}"],
    "prec-sqrt=false": [f"-D{_ROUGH_ROOT}"],
    "fmad=true": ["-ffp-contract=fast-honor-pragmas"],
    "fmad=false": ["-ffp-contract=off"],
}

# What makes clang mark functions as flushing denormal floats, and the mark of the module.
FLUSH_OPTION, FLUSH_FLAG = "-fdenormal-fp-math-f32=preserve-sign", '!"nvvm-reflect-ftz", i32'

_TYPE = r"(?:<\d+ x \w+>|\w+)"
_VALUE = r"(?:<[^>\n]*>|splat \([^)\n]*\)|[-+%\w.]+)"
_LINE = re.compile(
    rf" = (?:(shl|lshr|ashr) (?:nuw |nsw |exact )*({_TYPE}) ({_VALUE}), ({_VALUE})"
    rf"|fpto([su])i ({_TYPE}) ({_VALUE}) to ({_TYPE})"
    rf"|fdiv ((?:\w+ )*)float ({_VALUE}), ({_VALUE})"
    r"|call ((?:\w+ )*)(float|double) @llvm\.(\w+)\.f\d\d\(([^\n]*)\))(?=[,\n]| #)"
)
# LLVM would fold these with a library of its own, to other answers than a device gives.
_LIBRARY = frozenset(
    "sin cos tan asin acos atan sinh cosh tanh exp exp2 exp10 log log2 log10".split()  # noqa: SIM905
)
_COORDINATE = re.compile(r"i32 @(__anyhip_(?:thread|block|block_dim|grid_dim)_[xyz])\(\)")
_RANGES = {"thread": (0, 1024), "block_dim": (1, 1025), "block": (0, 2**31 - 1)}
_RANGES |= {"grid_dim": (1, -(2**31))}
_PURE = "nounwind willreturn speculatable memory(none)"


def define(text: str, options: Sequence[str]) -> str:
    """Unoptimised device IR, with each such operation turned into a call that defines it."""
    rules = _Rules(options)
    text = _LINE.sub(rules.rewrite, text)
    text = _COORDINATE.sub(lambda found: " ".join([*range_of(found[1]), found[0]]), text)
    # Files that differ in this could not be linked. Each function says so itself.
    text = text.replace(f"{FLUSH_FLAG} 1", f"{FLUSH_FLAG} 0")
    missing = [code for name, code in rules.needed.items() if not _declares(text, name)]
    return "\n".join([text, *missing])


def range_of(primitive: str) -> list[str]:
    """The attributes that bound a thread's coordinate or a size. For other names, none."""
    bounds = _RANGES.get(primitive.removeprefix("__anyhip_").rpartition("_")[0])
    return ["noundef", "range(i32 {}, {})".format(*bounds)] if bounds else []


def clang_options(options: Sequence[str]) -> list[str]:
    """What the run of clang that comes before `define` needs, beside the user's options."""
    direct = ["-disable-llvm-passes", *[FLUSH_OPTION] * _flushes(options)]
    # A missing `return` gives some value, and the code goes on.
    return ["-fno-strict-return", *toolchain.direct(*direct)]


def _flushes(options: Sequence[str]) -> bool:
    return [option for option in options if option in (_FLUSH, _KEEP)][-1:] == [_FLUSH]


def _declares(text: str, name: str) -> bool:
    return name.startswith("__nv_") and bool(re.search(rf"\ndeclare [^@]*@{name}\(", text))


def _is_set(macro: str, options: Sequence[str]) -> bool:
    return [option[1] for option in options if option[2:] == macro][-1:] == ["D"]


def _bits(type: str) -> int:
    return int(type.rstrip(">").rpartition("i")[2])


def _constant(type: str, value: int) -> str:
    return f"splat (i{_bits(type)} {value})" if type.startswith("<") else str(value)


class _Rules:
    def __init__(self, options: Sequence[str]) -> None:
        self.needed: dict[str, str] = {}  # The functions that the new lines call.
        self.rough_root = _is_set(_ROUGH_ROOT, options)
        self.divide = ""
        if _is_set(_ROUGH_DIVISION, options):
            self.divide = "__nv_fast_fdividef" if _is_set(_FAST, options) else "__anyhip_divide"

    def rewrite(self, match: re.Match[str]) -> str:
        if match[1]:
            new = self.shift(*match.group(1, 2, 3, 4))
        elif match[5]:
            new = self.convert(*match.group(5, 6, 7, 8))
        elif match[10]:
            new = self.divide and self.declared(self.divide, "float", match[10], match[11])
        else:
            new = self.intrinsic(*match.group(12, 13, 14, 15))
        return f" = {new}" if new else match[0]

    def shift(self, op: str, type: str, value: str, count: str) -> str:
        """A count of the width or more shifts every bit out. Only its low 32 bits are read."""
        bits = _bits(type)
        if count.isdigit() and int(count) < bits:
            return ""
        last = _constant(type, bits - 1)
        rest = f"ashr {type} %x, {last}" if op == "ashr" else f"and {type} %x, zeroinitializer"
        condition = re.sub(r"i\d+", "i1", type)
        body = f"""%count = and {type} %y, {_constant(type, (1 << min(bits, 32)) - 1)}
            %fits = icmp ule {type} %count, {last}
            %shifted = {op} {type} %x, %count
            %rest = {rest}
            %result = select {condition} %fits, {type} %shifted, {type} %rest"""
        return self.inlined(op, type, type, body, value, count)

    def convert(self, sign: str, source: str, value: str, target: str) -> str:
        """The result saturates at 32 or 64 bits, and a narrower one wraps after that."""
        if target.startswith("<") or _bits(target) > 64 or source == "fp128":
            return f"call {target} @llvm.fpto{sign}i.sat({source} {value})"
        real, wide = "double" if source == "double" else "float", _bits(target) > 32
        integer = {"s": ("int", "long"), "u": ("unsigned", "unsigned_long")}[sign][wide]
        whole = "i64" if wide else "i32"
        body = f"""%real = {"bitcast" if source == real else "fpext"} {source} %x to {real}
            %whole = {self.declared(f"__anyhip_{real}_to_{integer}", real, "%real", gives=whole)}
            %result = {"bitcast" if target == whole else "trunc"} {whole} %whole to {target}"""
        return self.inlined(f"fpto{sign}i", target, source, body, value)

    def intrinsic(self, flags: str, type: str, name: str, arguments: str) -> str:
        if name in _LIBRARY:
            return self.declared(
                f"__nv_{name}{'f' * (type == 'float')}", type, arguments.split()[-1]
            )
        if name in ("minnum", "maxnum"):  # These leave open which of -0 and 0 is less.
            return f"call {flags}{type} @llvm.{name[:3]}imumnum({arguments})"
        # The root of __fsqrt_rn forbids fusion, and must stay exact.
        if name == "sqrt" and type == "float" and self.rough_root and "contract" in flags:
            return f"call afn {flags}float @llvm.sqrt({arguments})"
        return ""

    def declared(self, name: str, type: str, *values: str, gives: str = "") -> str:
        """A call of a function that the back end supplies."""
        result = gives or type
        self.needed[name] = f"declare {result} @{name}({', '.join([type] * len(values))}) {_PURE}"
        return _call(name, result, type, values)

    def inlined(self, op: str, result: str, type: str, body: str, *values: str) -> str:
        """A call of a body that makes `%result` of `%x` and `%y`."""
        name = f'"anyhip.{op}.{type}.{result}"'
        parameters = ", ".join(f"{type} %{letter}" for letter in "xy"[: len(values)])
        head = f"define internal {result} @{name}({parameters}) alwaysinline"
        self.needed[name] = f"{head} {{\n  {body}\n  ret {result} %result\n}}"
        return _call(name, result, type, values)


def _call(name: str, result: str, type: str, values: Sequence[str]) -> str:
    return f"call {result} @{name}({', '.join(f'{type} {value}' for value in values)})"
