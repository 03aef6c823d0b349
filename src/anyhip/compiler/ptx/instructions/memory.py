"""Loads, stores, atomic operations, fences, copies and address spaces."""

from __future__ import annotations

from anyhip.compiler.ir import types
from anyhip.compiler.ir.model import Instruction, Value, poison
from anyhip.compiler.ir.types import HALF, I1, I8, I32, PTR, VOID, Type
from anyhip.compiler.ptx.instructions import barriers
from anyhip.compiler.ptx.instructions.table import Table
from anyhip.compiler.ptx.kinds import BITS, FLOATS, HALVES, INTEGERS, PRED, U32, U64, WORDS, Kind
from anyhip.compiler.ptx.portable import (
    COPIES_AWAITED,
    COPIES_COMMITTED,
    COPY_STARTED,
    IS_CONSTANT,
    IS_LOCAL,
)
from anyhip.compiler.ptx.step import Step
from anyhip.compiler.ptx.syntax import Name, PtxError
from anyhip.compiler.ptx.terms import Term
from anyhip.compiler.ptx.writer import Cell

TABLE = Table()

_STORABLE = f"b8 u8 s8 b128 {BITS} {INTEGERS} {FLOATS}"
_ORDERINGS = {"relaxed": "monotonic", "acquire": "acquire", "release": "release"}
_ORDERINGS |= {"acq_rel": "acq_rel"}
_SCOPES = {"cta": "block", "gpu": "device", "gl": "device", "sys": "system"}
_ATOMIC_KINDS = dict.fromkeys(["and", "or", "xor", "exch"], "b32 b64") | {"cas": BITS}
_ATOMIC_KINDS |= {"add": f"{WORDS} {FLOATS} {HALVES}", "min": WORDS, "max": WORDS}
_ATOMIC_KINDS |= {"inc": "u32", "dec": "u32"}
_ATOMIC_NAMES = {"exch": "xchg", "inc": "uinc_wrap", "dec": "udec_wrap"}


def _drop_cache_hints(step: Step, policy_index: int) -> None:
    if step.has("L2::cache_hint") and policy_index < len(step.operands):
        step.read(policy_index, U64)
    step.modifiers = [word for word in step.modifiers if not word.startswith(("L1::", "L2::"))]


def _order(step: Step, ordering: str) -> str:
    """As an atomic instruction of LLVM's ends."""
    scope = _SCOPES[step.optional("cta gpu sys") or "gpu"]
    return f' syncscope("{scope}")' * (scope != "system") + " " + _ORDERINGS[ordering]


def _accessed(step: Step) -> tuple[Kind, int, Type]:
    kind, count = step.kind(_STORABLE), int(step.optional("v2 v4")[1:] or 1)
    if kind.bits * count > 128:
        raise PtxError("an access takes 16 bytes at most")
    if kind.bits == 128:
        return kind, count, types.vector(2, types.I64)
    return kind, count, types.vector(count, kind.type) if count > 1 else kind.type


def _qualify(step: Step, access: Instruction, type: Type) -> None:
    """A GPU makes one access of a whole vector. So does the CPU, if it is volatile."""
    ordering = step.optional("weak volatile relaxed acquire release")
    cache = step.optional("ca cg cs lu cv wb wt")
    step.has("nc")
    step.has("mmio")
    if ordering in _ORDERINGS:
        if ordering == ("release" if access.op == "load" else "acquire"):
            raise PtxError(f"`{step.name}` cannot be `.{ordering}`")
        suffix = _order(step, ordering)
        if type.is_scalar:
            access.flags, access.suffix = ("atomic",), suffix
        else:  # LLVM has no atomic vectors.
            access.flags = ("volatile",)
    # Before PTX had a memory model, these were the way to poll and to publish.
    elif (
        ordering == "volatile" or cache in ("cv", "wt") or (cache == "cg" and step.body.is_volatile)
    ):
        access.flags = ("volatile",)


@TABLE("ld ldu")
def _load(step: Step) -> None:
    (kind, count, type), build = _accessed(step), step.body.build
    pointer = step.address(1, step.space())
    _drop_cache_hints(step, 2)
    acquires, is_read_only = "acquire" in step.modifiers, "nc" in step.modifiers
    access = Instruction("load", type, [pointer.value])
    access.alignment = type.size
    _qualify(step, access, type)
    if step.body.is_volatile and not access.flags and not is_read_only:
        step.body.effect("__anyhip_fence_block")  # A loop must load again in each turn.
    build.add(access)
    if acquires and not type.is_scalar:
        step.body.ordering("__anyhip_fence_device")
    for index, item in enumerate(step.items(0, count)):
        value = step.body.term(build.extract(access, index) if count > 1 else access)
        step.write(item, value.viewed_as(kind.type).with_sign(kind.signed), loose=True)


@TABLE("st")
def _store(step: Step) -> None:
    (kind, count, type), build = _accessed(step), step.body.build
    pointer = step.address(0, step.space("global shared local param"))
    _drop_cache_hints(step, 2)
    terms = [step.read(item, kind, loose=True) for item in step.items(1, count)]
    value: Value = poison(type) if count > 1 else terms[0].viewed_as(type).value
    for index, term in enumerate(terms if count > 1 else ()):
        value = build.insert(value, term.value, index)
    if "release" in step.modifiers and not type.is_scalar:
        step.body.ordering("__anyhip_fence_device")
    _qualify(step, build.store(value, pointer.value), type)


@TABLE("atom red")
def _atomic(step: Step) -> None:
    build, first = step.body.build, int(step.name == "atom")
    operation = step.choice(" ".join(_ATOMIC_KINDS))
    kind = step.kind(_ATOMIC_KINDS[operation])
    pointer, value = step.address(first, step.space("global shared")), step.read(first + 1, kind)
    suffix = _order(step, step.optional(" ".join(_ORDERINGS)) or "relaxed")
    _drop_cache_hints(step, first + 2 + (operation == "cas"))
    if operation == "cas":
        operands = [pointer.value, value.value, step.read(first + 2, kind).value]
        access = build.add(Instruction("cmpxchg", types.struct([kind.type, I1]), operands))
        suffix += " acquire" if "acq" in suffix else " monotonic"
        old = build.extract(access, 0)
    else:
        if kind.name.startswith("f16"):
            step.choice("noftz")
            value = value.viewed_as(HALF if kind.parts == 1 else types.vector(2, HALF))
        prefix = "f" if kind.is_float else "u" * (operation in ("min", "max") and not kind.signed)
        flags = [prefix + _ATOMIC_NAMES.get(operation, operation)]
        operands = [pointer.value, value.value]
        access = old = build.add(Instruction("atomicrmw", value.type, operands, flags))
    access.suffix, access.alignment = suffix, kind.bits // 8
    if first:
        step.write(0, step.body.term(old).viewed_as(kind.type))


@TABLE("membar fence")
def _fence(step: Step) -> None:
    if step.has("proxy"):  # Two addresses of the same memory are coherent here.
        step.choice("alias")
        step.body.ordering("__anyhip_fence_block")
        return
    step.optional("sc acq_rel acquire release")
    step.body.ordering(f"__anyhip_fence_{_SCOPES[step.choice(' '.join(_SCOPES))]}")


@TABLE("prefetch prefetchu applypriority discard")
def _hint(step: Step) -> None:
    step.optional("L1 L2")
    _drop_cache_hints(step, 2)
    step.address(0, step.space())
    if step.name in ("applypriority", "discard"):
        step.literal(1)


@TABLE("createpolicy")
def _cache_policy(step: Step) -> None:
    """It means nothing but to a cache, so any value will do."""
    step.choice("fractional range cvt")
    step.optional("global")
    step.optional("L2")
    _drop_cache_hints(step, 0)
    step.write(0, step.body.integer(0, step.kind("b64").bits))
    step.operand(len(step.operands) - 1)


@TABLE("cvta")
def _convert_address(step: Step) -> None:
    """On the CPU only the shared space has addresses of its own."""
    kind, to_space, space = step.kind("u32 u64"), step.has("to"), step.space()
    if not space:
        raise PtxError("it needs a state space, such as `.shared`")
    pointer = step.generic(1, "" if to_space else space)
    is_shared = to_space and space == "shared"
    if kind.bits < 64 and not is_shared:
        raise PtxError("an address needs 64 bits, unless it is in the `.shared` space")
    step.write(0, step.body.to_shared(pointer).to(kind.bits) if is_shared else pointer)


@TABLE("isspacep")
def _test_space(step: Step) -> None:
    body, pointer = step.body, step.generic(1, "")
    tests = {"shared": "__anyhip_is_shared", "local": IS_LOCAL, "const": IS_CONSTANT}
    space = step.space("global shared local const")
    if space == "global":  # The constants lie within it.
        result = ~(body.pure(tests["shared"], I1, pointer) | body.pure(IS_LOCAL, I1, pointer))
    elif space:
        result = body.pure(tests[space], I1, pointer)
    else:
        raise PtxError("it needs one of .global, .shared, .local, .const")
    step.write(0, result)


@TABLE("cp")
def _copy(step: Step) -> None:
    """A copy is done at once, so waits only matter to the checker."""
    body = step.body
    step.choice("async")
    if step.has("mbarrier"):
        body.effect(COPIES_AWAITED, VOID, body.integer(0))
        barriers.arrive_after_copies(step)
    elif (kind := step.choice("ca cg commit_group wait_group wait_all")) == "commit_group":
        body.effect(COPIES_COMMITTED)
    elif kind in ("wait_group", "wait_all"):
        commits = step.literal(0) + 1 if kind == "wait_group" else 0
        body.effect(COPIES_AWAITED, VOID, body.integer(commits))
    else:
        _start_copy(step, (4, 8, 16) if kind == "ca" else (16,))


def _start_copy(step: Step, sizes: tuple[int, ...]) -> None:
    if (step.space("shared"), step.space("global")) != ("shared", "global"):
        raise PtxError("it needs `.shared.global`")
    target, source = step.address(0, "shared"), step.address(1, "global")
    if (size := step.literal(2)) not in sizes:
        raise PtxError(f"its size must be one of {list(sizes)}")
    present = _bytes_to_read(step, size)
    _drop_cache_hints(step, len(step.operands) - 1)
    _copy_now(step, target, source, size, present)
    step.body.effect(COPY_STARTED, VOID, target, step.body.integer(size))


def _copy_now(step: Step, target: Term, source: Term, size: int, present: Term | None) -> None:
    body, build = step.body, step.body.build
    type = types.vector(size // 4, I32) if size > 4 else I32
    if present is None:
        build.store(build.load(type, source.value), target.value)
        return
    with body.when(present >= size):
        build.store(build.load(type, source.value), target.value)
    with body.when(present < size):
        build.store(body.integer(0, 8 * size).viewed_as(type).value, target.value)
        left = body.cell(present)
        with body.when(present.ne(0)), body.until_zero(left):
            left.set(at := left.get() - 1)
            build.store(build.load(I8, source.offset(at).value), target.offset(at).value)


def _bytes_to_read(step: Step, size: int) -> Term | None:
    """The rest is filled with zeros."""
    operand = step.operands[3] if len(step.operands) > 3 else None
    symbol = step.body.scopes.find(operand.text) if isinstance(operand, Name) else None
    width = symbol.type.bits if isinstance(symbol, Cell) else 32
    if operand is None or (width == 64 and "L2::cache_hint" in step.modifiers):
        return None
    return (
        step.read(3, PRED).choose(0, step.body.integer(size)) if width == 1 else step.read(3, U32)
    )


@TABLE("alloca")
def _allocate(step: Step) -> None:
    size = step.read(1, step.kind("u64"))
    slot = step.body.build.add(Instruction("alloca", PTR, [size.value]))
    slot.source, slot.alignment = I8, step.literal(2) if step.operands[2:] else 8
    if slot.alignment.bit_count() != 1 or not 0 < slot.alignment <= 1 << 23:
        raise PtxError("an alignment must be a power of two")
    step.write(0, step.body.term(slot))


@TABLE("stacksave stackrestore")
def _move_stack(step: Step) -> None:
    kind, build = step.kind("u64"), step.body.build
    if step.name == "stacksave":
        step.write(0, step.body.term(build.call("llvm.stacksave", PTR)))
    else:
        build.call("llvm.stackrestore", types.VOID, step.read(0, kind).viewed_as(PTR).value)
