"""Translates the common inline PTX into portable IR: straight-line code on registers and memory."""

from __future__ import annotations

import re
from collections.abc import Callable

from anyhip.base.errors import CompileError
from anyhip.compiler.frontend.linkage import is_maths, location, use_error
from anyhip.compiler.ir import types
from anyhip.compiler.ir.builder import Builder, rewrite
from anyhip.compiler.ir.metadata import unquote
from anyhip.compiler.ir.model import (
    Assembly,
    Constant,
    Function,
    Instruction,
    Module,
    Value,
    poison,
)
from anyhip.compiler.ir.types import DOUBLE, FLOAT, HALF, I1, I32, I64, PTR, VOID, Type

_TYPES = {f"{kind}{bits}": types.integer(bits) for kind in "bus" for bits in (8, 16, 32, 64)}
_TYPES |= {"f16": HALF, "f32": FLOAT, "f64": DOUBLE, "pred": I1}
_STATEMENT = re.compile(r"[\s{}]*(?:@(!?\S+)\s+)?([\w.:]+)\s*(.*?)\s*", re.DOTALL)
_OPERAND = re.compile(r"\{[^}]*\}|[^,\s][^,]*")
_REGISTERS = {"%laneid": "lane", "%smid": "processor", "%dynamic_smem_size": "dynamic_shared_bytes"}
_REGISTERS |= {
    f"%{register}.{axis}": f"{name}_{axis}"
    for register, name in [
        ("tid", "thread"),
        ("ntid", "block_dim"),
        ("ctaid", "block"),
        ("nctaid", "grid_dim"),
    ]
    for axis in "xyz"
}
_CLOCKS = {"%clock": "clock", "%clock64": "clock", "%globaltimer": "wall_clock"}
_ARITHMETIC = {"add", "sub", "mul", "and", "or", "xor"}
_FUNCTIONS = {"sqrt": "sqrt", "ex2": "exp2", "lg2": "log2", "sin": "sin", "cos": "cos"}
_FUNCTIONS |= {"tanh": "tanh", "popc": "ctpop", "brev": "bitreverse", "fma": "fma"}
_ROUNDINGS = {"rni": "rint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}
# Modifiers that change nothing on the CPU. Each instruction takes the others that it knows.
_NEUTRAL = {"rn", "approx", "full", "ftz", "lo", "sync", "aligned", "global", "to", "weak", "nc"}
_NEUTRAL |= {"ca", "cg", "cs", "lu", "cv", "wb", "wt", "cta", "gl", "gpu", "sys", "sc", "acq_rel"}
_REMEDY = "write it in C++, or compile with --nvidia-only"


class _UnknownError(Exception):
    pass


def require_portable(module: Module, function: Function) -> None:
    """Refuse what only NVIDIA's hardware or libraries can do. Assembly gets translated."""
    for item, _ in module.mentions(function):
        name = item.name
        if name.startswith(("llvm.nvvm.", "llvm.va_start")) or (
            name.startswith("__nv_") and not _is_portable(name)
        ):
            raise use_error(module, item, f"cannot run on the CPU; {_REMEDY}")
    if " asm " in function.unparsed or not function.unparsed:
        translate_assembly(module, function, strict=True)


def _is_portable(libdevice_name: str) -> bool:
    name = libdevice_name.removeprefix("__nv_").removeprefix("fast_")
    return is_maths(name) or libdevice_name == "__nv_fast_fdividef"


def translate_assembly(module: Module, function: Function, *, strict: bool) -> None:
    """With `strict`, assembly that cannot be translated raises `CompileError`; else it stays."""

    def translate(build: Builder, call: Instruction) -> Value | None:
        assembly = call.operands[-1] if call.op == "call" else None
        if not isinstance(assembly, Assembly):
            return None
        draft = Builder(module)
        try:
            result = _Translation(draft, call, assembly).run()
        except (_UnknownError, KeyError, ValueError, IndexError):
            if not strict:
                return None
            text = " ".join(unquote(assembly.template).replace("$", "%").split())
            raise CompileError(
                f"{location(module, function, call)}: error: the inline assembly `{text}` cannot "
                f"run on the CPU; {_REMEDY}"
            ) from None
        build.block.instructions += draft.block.instructions
        return result

    rewrite(module, function, translate)


class _Translation:
    """An instruction `name` is done by `effect_name` or `compute_name`, or else by `compute`."""

    def __init__(self, build: Builder, call: Instruction, assembly: Assembly) -> None:
        self.build, self.call = build, call
        self.text = re.sub(r"//.*|/\*(?s:.*?)\*/", "", unquote(assembly.template))
        self.text = self.text.replace("$(", "{").replace("$)", "}")
        constraints = [c for c in unquote(assembly.constraints).split(",") if c and c[0] != "~"]
        if any("*" in constraint for constraint in constraints) and self.text.strip():
            raise _UnknownError
        if "~{memory}" in assembly.constraints:
            build.call("__anyhip_fence_block", VOID)
        self.outputs = sum(
            constraint[0] == "=" and "*" not in constraint for constraint in constraints
        )
        self.registers: dict[str, Value] = {}
        for number, value in enumerate(call.arguments, self.outputs):
            tied = constraints[number] if constraints[number].isdigit() else number
            self.registers[f"${tied}"] = self.registers[f"${number}"] = value
        self.carry: Value | None = None
        # The statement in hand.
        self.guard: Value | None = None
        self.modifiers: list[str] = []
        self.operands: list[str] = []
        self.type_names: list[str] = []

    def run(self) -> Value:
        for statement in self.text.split(";"):
            if statement.strip(" \t\n{}"):
                self.statement(statement)
        type = self.call.type
        if self.outputs < 2:
            return self.read("$0", type) if self.outputs else poison(VOID)
        result: Value = poison(type)
        for number, member in enumerate(type.members):
            result = self.build.insert(result, self.read(f"${number}", member), number)
        return result

    def statement(self, text: str) -> None:
        if not (match := _STATEMENT.fullmatch(text)):
            raise _UnknownError
        name, *words = match[2].lstrip(".").split(".")
        if name in ("reg", "prefetch", "pragma"):
            return
        self.guard = self.read(match[1], I1) if match[1] else None
        self.type_names = [word for word in words if word in _TYPES]
        self.modifiers = [
            w for w in words if w not in _TYPES and w not in _NEUTRAL and "::" not in w
        ]
        self.operands = [operand.strip() for operand in _OPERAND.findall(match[3])]
        effect: Callable[[], None] | None = getattr(self, f"effect_{name}", None)
        if effect is not None and self.guard is None:
            effect()
        else:
            self.write(self.operands[0], self.compute(name))
        if self.modifiers:
            raise _UnknownError

    def has(self, modifier: str) -> bool:
        found = modifier in self.modifiers
        if found:
            self.modifiers.remove(modifier)
        return found

    @property
    def type(self) -> Type:
        return _TYPES[self.type_names[-1]]

    @property
    def signed(self) -> bool:
        return self.type_names[-1][0] == "s"

    def source(self, index: int, type: Type | None = None) -> Value:
        return self.read(self.operands[index], type or self.type)

    def read(self, name: str, type: Type) -> Value:
        build = self.build
        if name[0] == "!":
            return build.binary("xor", self.read(name[1:], type), 1)
        if name[0] == "{":
            parts = name.strip("{}").split(",")
            part, whole = types.integer(type.bits // len(parts)), types.integer(type.bits)
            value: Value = Constant(whole, 0)
            for index, item in enumerate(parts):
                piece = build.resize(self.read(item.strip(), part), whole)
                value = build.binary("or", value, build.binary("shl", piece, index * part.bits))
        elif name in _REGISTERS:
            value = build.call(f"__anyhip_{_REGISTERS[name]}", I32)
        elif name in _CLOCKS:
            value = build.call(f"__anyhip_{_CLOCKS[name]}", I64)
        elif name == "%warpid":
            value = build.binary("lshr", build.call("__anyhip_thread_index", I32), 5)
        elif name.startswith("%lanemask_"):
            value = self.lane_mask(name[-2:])
        elif name[:2].lower() in ("0f", "0d"):
            value = Constant(I64, int(name[2:], 16))
        elif name[0] in "-0123456789" and type.kind == "float":
            return build.cast("fptrunc", Constant(DOUBLE, f"{float(name):.17e}"), type)
        elif name[0] in "-0123456789":
            value = Constant(I64, int(name.rstrip("uU"), 0))
        else:
            value = self.registers[name]
        if value.type == type:
            return value
        kind = "ptrtoint" if value.type.kind == "pointer" else "bitcast"
        value = build.resize(
            build.cast(kind, value, types.integer(value.type.bits)), types.integer(type.bits)
        )
        return build.cast("inttoptr" if type.kind == "pointer" else "bitcast", value, type)

    def write(self, name: str, value: Value) -> None:
        if name[0] == "{":
            parts = name.strip("{}").split(",")
            value = self.build.cast("bitcast", value, types.integer(value.type.bits))
            part = types.integer(value.type.bits // len(parts))
            for index, item in enumerate(parts):
                piece = self.build.binary("lshr", value, index * part.bits)
                self.write(item.strip(), self.build.resize(piece, part))
            return
        if self.guard is not None and name in self.registers:
            value = self.build.select(self.guard, value, self.read(name, value.type))
        self.registers[name] = value

    def lane_mask(self, relation: str) -> Value:
        build = self.build
        own = build.binary("shl", Constant(I32, 1), build.call("__anyhip_lane", I32))
        below = build.binary("sub", own, 1)
        masks = {"eq": own, "lt": below, "le": build.binary("or", own, below)}
        masks |= {"ge": build.binary("xor", below, -1), "gt": build.binary("xor", masks["le"], -1)}
        return masks[relation]

    def compute(self, name: str) -> Value:
        build, type = self.build, self.type
        if special := getattr(self, f"compute_{name}", None):
            result: Value = special()
            return result
        values = [self.source(index) for index in range(1, len(self.operands))]
        if name in ("mov", "cvta"):
            return values[0]
        if name in _FUNCTIONS:
            return build.call(f"llvm.{_FUNCTIONS[name]}", type, *values)
        if type.kind == "float":
            return self.floating(name, values)
        if name in ("mul", "mad"):
            product = self.multiply(values[0], values[1])
            return (
                product
                if name == "mul"
                else build.binary("add", product, self.source(3, product.type))
            )
        if name in ("addc", "subc") or "cc" in self.modifiers:
            return self.with_carry(name, values[0], values[1])
        if name in _ARITHMETIC:
            return build.binary(name, values[0], values[1])
        if name in ("div", "rem"):
            return build.binary("su"[not self.signed] + name, values[0], values[1])
        if name in ("min", "max"):
            return build.call(f"llvm.{'su'[not self.signed]}{name}", type, *values)
        if name in ("shl", "shr"):
            op = "shl" if name == "shl" else "ashr" if self.signed else "lshr"
            return self.shift(op, values[0], self.source(2, I32))
        if name in ("abs", "clz"):
            return build.call(
                f"llvm.{name.replace('clz', 'ctlz')}", type, values[0], Constant(I1, 0)
            )
        flipped = build.binary("xor", values[0], -1)
        return {"not": flipped, "neg": build.binary("add", flipped, 1)}[name]

    def floating(self, name: str, values: list[Value]) -> Value:
        build, type = self.build, self.type
        if name in ("add", "sub", "mul", "div"):
            return build.binary("f" + name, values[0], values[1])
        if name in ("rcp", "rsqrt"):
            divisor = values[0] if name == "rcp" else build.call("llvm.sqrt", type, values[0])
            return build.binary("fdiv", Constant(type, "1.0"), divisor)
        if name == "neg":
            return build.add(Instruction("fneg", type, values))
        function = {"abs": "fabs", "min": "minnum", "max": "maxnum", "mad": "fma"}[name]
        return build.call(f"llvm.{function}", type, *values)

    def multiply(self, left: Value, right: Value) -> Value:
        build, double = self.build, types.integer(2 * self.type.bits)
        left, right = (build.resize(value, double, self.signed) for value in (left, right))
        product = build.binary("mul", left, right)
        if self.has("hi"):
            product = build.binary("lshr", product, self.type.bits)
        return product if self.has("wide") else build.resize(product, self.type)

    def with_carry(self, name: str, left: Value, right: Value) -> Value:
        """The carry flag lasts only as long as the statement's own assembly."""
        build, double = self.build, types.integer(2 * self.type.bits)
        if name[:3] not in ("add", "sub") or self.guard is not None:
            raise _UnknownError
        total = build.binary(name[:3], build.resize(left, double), build.resize(right, double))
        if name.endswith("c"):
            if self.carry is None:
                raise _UnknownError
            total = build.binary(name[:3], total, build.resize(self.carry, double))
        if self.has("cc"):
            self.carry = build.compare("ne", build.binary("lshr", total, self.type.bits), 0)
        return build.resize(total, self.type)

    def shift(self, op: str, value: Value, count: Value) -> Value:
        """PTX allows counts past the width."""
        build, bits = self.build, value.type.bits
        count = build.call("llvm.umin", I32, count, Constant(I32, bits))
        wide = build.resize(value, types.integer(2 * bits), signed=op == "ashr")
        return build.resize(build.binary(op, wide, build.resize(count, wide.type)), value.type)

    def low_bits(self, type: Type, index: int) -> Value:
        """As many ones as the low byte of an operand says."""
        length = self.build.binary("and", self.source(index, I32), 255)
        return self.build.binary("xor", self.shift("shl", Constant(type, -1), length), -1)

    def compute_bfe(self) -> Value:
        build, start = self.build, self.build.binary("and", self.source(2, I32), 255)
        ones = self.low_bits(self.type, 3)
        field = build.binary(
            "and", self.shift("ashr" if self.signed else "lshr", self.source(1), start), ones
        )
        if not self.signed:
            return field
        sign = build.binary("xor", ones, build.binary("lshr", ones, 1))
        return build.binary("sub", build.binary("xor", field, sign), sign)

    def compute_bfi(self) -> Value:
        build, start = self.build, self.build.binary("and", self.source(3, I32), 255)
        mask = self.shift("shl", self.low_bits(self.type, 4), start)
        change = build.binary("xor", self.shift("shl", self.source(1), start), self.source(2))
        return build.binary("xor", self.source(2), build.binary("and", change, mask))

    def compute_bfind(self) -> Value:
        if self.signed:
            raise _UnknownError
        zeros = self.build.call("llvm.ctlz", self.type, self.source(1), Constant(I1, 0))
        return self.build.binary(
            "sub", Constant(I32, self.type.bits - 1), self.build.resize(zeros, I32)
        )

    def compute_shf(self) -> Value:
        left = self.has("l")
        if not (left or self.has("r")) or not self.has("wrap"):
            raise _UnknownError
        operands = self.source(2), self.source(1), self.source(3)
        return self.build.call("llvm.fshl" if left else "llvm.fshr", I32, *operands)

    def compute_prmt(self) -> Value:
        build = self.build
        pair = self.read(f"{{{self.operands[1]},{self.operands[2]}}}", I64)
        result: Value = Constant(I32, 0)
        for index in range(4):
            choice = build.binary("lshr", self.source(3), 4 * index)
            start = build.resize(build.binary("shl", build.binary("and", choice, 7), 3), I64)
            byte = build.resize(build.binary("lshr", pair, start), types.I8)
            spread = build.compare("ne", build.binary("and", choice, 8), 0)
            byte = build.resize(build.select(spread, build.binary("ashr", byte, 7), byte), I32)
            result = build.binary("or", result, build.binary("shl", byte, 8 * index))
        return result

    def compute_lop3(self) -> Value:
        build = self.build
        result: Value = Constant(I32, 0)
        for row in range(8):
            term: Value = build.binary("ashr", build.binary("shl", self.source(4), 31 - row), 31)
            for index in (1, 2, 3):
                literal = build.binary("xor", self.source(index), (row >> (3 - index) & 1) - 1)
                term = build.binary("and", term, literal)
            result = build.binary("or", result, term)
        return result

    def compute_selp(self) -> Value:
        return self.build.select(self.source(3, I1), self.source(1), self.source(2))

    def compute_setp(self) -> Value:
        relation = self.modifiers.pop(0)
        if relation not in ("eq", "ne", "lt", "le", "gt", "ge") or len(self.operands) != 3:
            raise _UnknownError
        prefix = "" if relation in ("eq", "ne") else "su"[not self.signed]
        prefix = "o" if self.type.kind == "float" else prefix
        return self.build.compare(prefix + relation, self.source(1), self.source(2))

    def compute_cvt(self) -> Value:
        build, value, target = self.build, self.source(1), _TYPES[self.type_names[0]]
        signed = self.type_names[0][0] == "s"
        for modifier, function in _ROUNDINGS.items():
            if self.has(modifier):
                value = build.call(f"llvm.{function}", value.type, value)
        if target.kind == "float":
            if value.type.kind == "int":
                return build.cast("sitofp" if self.signed else "uitofp", value, target)
            return build.cast(
                "fpext" if target.bits > value.type.bits else "fptrunc", value, target
            )
        if value.type.kind == "float":
            self.has("sat")
            value = build.call("llvm.fptosi.sat" if signed else "llvm.fptoui.sat", target, value)
        return build.resize(build.resize(value, target, self.signed), I64, signed)

    def access(self, index: int, instruction: Callable[[Value, str], Instruction]) -> None:
        """Makes the load or the store of each register in an operand, at the other's address."""
        base, _, offset = self.operands[1 - index].strip("[] ").partition("+")
        address = self.build.offset(self.read(base.strip(), PTR), int(offset or "0", 0))
        ordered = [self.has(word) for word in ("volatile", "relaxed", "acquire", "release")]
        self.modifiers = [word for word in self.modifiers if word not in ("v2", "v4")]
        for number, name in enumerate(self.operands[index].strip("{}").split(",")):
            made = instruction(self.build.offset(address, number, self.type), name.strip())
            made.flags = ("volatile",) * any(ordered)

    def effect_ld(self) -> None:
        def load(address: Value, name: str) -> Instruction:
            value = self.build.load(self.type, address)
            self.write(name, self.build.resize(value, I64, signed=True) if self.signed else value)
            return value

        self.access(0, load)

    def effect_st(self) -> None:
        self.access(1, lambda address, name: self.build.store(self.read(name, self.type), address))

    def effect_bar(self) -> None:
        if self.has("warp"):
            self.build.call("__anyhip_warp_sync", VOID, self.source(0, I32))
        elif self.operands == ["0"]:
            self.build.call("__anyhip_barrier", VOID)
        else:
            raise _UnknownError

    def effect_membar(self) -> None:
        self.build.call("__anyhip_fence_system", VOID)

    effect_barrier, effect_fence = effect_bar, effect_membar

    def effect_trap(self) -> None:
        self.build.call("__anyhip_trap", VOID)

    def effect_nanosleep(self) -> None:
        self.build.call("__anyhip_sleep", VOID, self.source(0))

    def effect_activemask(self) -> None:
        self.write(self.operands[0], self.build.call("__anyhip_active_mask", I32))

    def effect_vote(self) -> None:
        build, mask, every = self.build, self.source(2, I32), self.has("all")
        predicate = build.binary("xor", self.source(1, I1), int(every))
        result = build.call("__anyhip_ballot", I32, mask, build.resize(predicate, I32))
        if every or self.has("any"):
            result = build.compare("eq" if every else "ne", result, 0)
        elif not self.has("ballot"):
            raise _UnknownError
        self.write(self.operands[0], result)

    def effect_shfl(self) -> None:
        build, mode = self.build, self.modifiers.pop()
        lane, amount = build.call("__anyhip_lane", I32), build.binary("and", self.source(2), 31)
        segment = build.binary("and", build.binary("lshr", self.source(3), 8), 31)
        first, within = build.binary("and", lane, segment), build.binary("xor", segment, 31)
        limit = build.binary("or", first, build.binary("and", self.source(3), within))
        if mode == "idx":
            source = build.binary("or", first, build.binary("and", amount, within))
        else:
            source = build.binary({"up": "sub", "down": "add", "bfly": "xor"}[mode], lane, amount)
        valid = build.compare("sge" if mode == "up" else "sle", source, limit)
        operands = self.source(4), self.source(1), build.select(valid, source, lane)
        value, _, flag = self.operands[0].partition("|")
        self.write(value.strip(), build.call("__anyhip_shuffle", I32, *operands))
        self.write(flag.strip() or "_", valid)
