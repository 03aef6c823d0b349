"""Instruments device code for the checker, so that it notes each byte of global memory it touches.

A site is the accesses of one kind that one source line makes through one pointer. Its identity is
the address of its description: `FLAGS ARGUMENT FILE:LINE`. The rest is in native/checked.c.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from anyhip.compiler.frontend.describe import argument_offsets
from anyhip.compiler.instrument.access_kinds import (
    ATOMIC,
    HOST_REGION,
    POLLS,
    REGION_BITS,
    SIGNALS,
    UNKNOWN,
    VARIABLE,
    WRITES,
)
from anyhip.compiler.ir.builder import Builder, rewrite
from anyhip.compiler.ir.model import (
    SHARED_SPACE,
    Argument,
    Constant,
    Function,
    GlobalVariable,
    Instruction,
    Module,
    Value,
)
from anyhip.compiler.ir.types import I8, I32, I64, PTR, VOID, Type, array
from anyhip.compiler.targets.cpu import accesses, waits
from anyhip.compiler.targets.cpu.lane_shapes import likely_stride
from anyhip.compiler.targets.cpu.objects import ENTRY
from anyhip.compiler.targets.cpu.operands import Operands

TOUCH = "anyhip_touch"

_OUR_HEADER = re.compile(r"/include/(anyhip|hip)/|/compiler/include/")
_SALT = 157  # Spreads the sites over a log's cache of cursors.
_EXPONENT_BYTES = 4

# By description and variable: a description's address, and its salt.
_Sites = dict[tuple[str, Value | None], tuple[Value, Value]]


def instrument(module: Module) -> None:
    sites: _Sites = {}
    for function in module.functions:
        if function.is_defined:
            rewrite(module, function, _Instrumenter(module, function, sites).change)


def wrap_entry(module: Module) -> None:
    """Make the entry take a log from its first argument, before it runs the kernel."""
    inner = module.function(ENTRY)
    inner.linkage = "internal"
    module.rename(inner, "anyhip_unchecked_entry")
    entry = Function(ENTRY, VOID, [Argument(each.type) for each in inner.arguments])
    build = Builder(module)
    build.call("anyhip_run_checked", VOID, *entry.arguments, inner)
    build.ret()
    entry.blocks = [build.block]
    module.globals[ENTRY] = entry


class _Instrumenter:
    def __init__(self, module: Module, function: Function, sites: _Sites) -> None:
        self.module, self.sites = module, sites
        self.polls = {poll for loop in waits.spin_loops(function) for poll in waits.polls(loop)}
        self.tells_host = any(i.callee == "__anyhip_fence_system" for i in function.instructions())
        self.offsets: dict[Value, int] = {}
        if function.is_kernel:
            offsets = argument_offsets(function.arguments)[0]
            self.offsets = dict(zip(function.arguments, offsets, strict=True))

    def change(self, build: Builder, instruction: Instruction) -> None:
        for index, size, flags in list(self.accesses(instruction)):
            address = instruction.operands[index]
            bases = list(waits.bases(address))
            if all(map(_is_local, bases)):
                continue
            root = bases[0] if len(bases) == 1 else address
            is_variable = isinstance(root, GlobalVariable)
            origin = self.offsets.get(root, VARIABLE if is_variable else UNKNOWN)
            text = f"{flags} {origin} {self.line(instruction)}"
            length = Constant(I64, size) if isinstance(size, int) else build.resize(size, I64)
            build.call(
                "__" + TOUCH, VOID, *self.site(text, root if is_variable else None), address, length
            )
            if not is_variable:
                instruction.operands[index] = _in_twin(build, address, root)

    def accesses(self, instruction: Instruction) -> Iterator[tuple[int, Value | int, int]]:
        """For each: which operand is the address, its size, and what it does."""
        op, operands, callee = instruction.op, instruction.operands, instruction.callee
        atomic = ATOMIC * ("atomic" in instruction.flags)
        polls = POLLS * (instruction in self.polls)
        if op == "load":
            yield 0, _stored_bytes(instruction.type), atomic | polls
        elif op == "store":
            signals = SIGNALS * bool(atomic or "volatile" in instruction.flags)
            yield 1, _stored_bytes(operands[0].type), WRITES | atomic | signals
        elif op in ("atomicrmw", "cmpxchg"):
            signals = SIGNALS * (self.tells_host or "xchg" in instruction.flags)
            yield 0, _stored_bytes(operands[1].type), WRITES | ATOMIC | polls | signals
        elif callee.startswith(("llvm.memcpy", "llvm.memmove", "llvm.memset")):
            yield 0, operands[2], WRITES
            if not callee.startswith("llvm.memset"):
                yield 1, operands[2], 0
        elif callee.startswith("__nv_") and "nan" not in callee:  # Such as `sincos` and `frexp`.
            size = _EXPONENT_BYTES if "frexp" in callee or "remquo" in callee else 0
            for index, operand in enumerate(instruction.arguments):
                if operand.type == PTR:
                    yield index, size or operands[0].type.size, WRITES

    def line(self, instruction: Instruction) -> str:
        """The program's own line, also for what it inlined from the language's headers."""
        metadata, reference = self.module.metadata, instruction.attachments.get("!dbg", "")
        while _OUR_HEADER.search(metadata.location(reference)):
            if not metadata.node(reference).inlinedAt:
                break
            reference = metadata.node(reference).inlinedAt
        return metadata.location(reference)

    def site(self, text: str, root: Value | None) -> tuple[Value, Value]:
        if (text, root) not in self.sites:
            data = text.encode() + b"\0"
            variable = GlobalVariable(f"anyhip_site.{len(self.sites)}", array(len(data), I8))
            variable.linkage, variable.constant = "private", True
            escaped = "".join(f"\\{byte:02X}" for byte in data)
            variable.initializer = Constant(variable.content, f'c"{escaped}"')
            self.module.globals[variable.name] = variable
            self.sites[text, root] = variable, Constant(I32, _SALT * len(self.sites))
        return self.sites[text, root]


def _is_local(base: Value) -> bool:
    """Whether no other command can touch what it points to."""
    if isinstance(base, GlobalVariable):
        return base.space == SHARED_SPACE or (base.constant and base.is_defined)
    if isinstance(base, Argument):
        return base.by_value is not None
    return isinstance(base, Instruction) and base.op == "alloca"


def _stored_bytes(type: Type) -> int:
    return (type.length * type.element.bits + 7) // 8 if type.kind == "vector" else type.size


def _in_twin(build: Builder, address: Value, root: Value) -> Value:
    """The address at which devices reach the host's memory. Asking `root` keeps the stride."""
    region = build.binary("lshr", build.cast("ptrtoint", root, I64), REGION_BITS)
    is_host = build.compare("eq", region, HOST_REGION)
    return build.offset(address, build.select(is_host, Constant(I64, 1 << REGION_BITS), 0))


def widen(operands: Operands, call: Instruction) -> Value:
    """One note for a whole group, where its addresses are evenly spaced."""
    group, shape = operands.group, operands.divergence.shape
    context, site, salt, address, size = call.arguments
    stride = shape(address).stride
    guess = likely_stride(address, shape) if stride is None else None

    def spaced(first: Value, step: int) -> Value:
        start = context, site, salt, first, operands.scalar(size)
        if not step:
            return group.call(TOUCH, VOID, *start)
        lanes = group.resize(group.bits(group.mask), I64)
        return group.call("anyhip_touch_lanes", VOID, *start, Constant(I64, step), lanes)

    if not shape(size).uniform or (stride is None and guess is None):
        return operands.per_lane(call)
    if stride is not None:
        return spaced(operands.scalar(address), stride)
    assert guess is not None
    first, holds = accesses.test_stride(operands, address, guess)
    return group.either(
        holds,
        lambda: operands.aside(lambda: spaced(first, guess)),
        lambda: operands.aside(lambda: operands.per_lane(call)),
    )
