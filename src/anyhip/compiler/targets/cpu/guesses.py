"""Gives a kernel a second copy for the groups whose indices turn out as they mostly do.

Neighbours mostly have one `i / n`, and a stride that only the running code knows is mostly one
element. One scalar test finds that out for a group. In the copy, the lanes' addresses are then
known to be neighbours, so its accesses are plain ones.

The copy is right for any thread that passes the test, whatever the other lanes do.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from anyhip.compiler.frontend.linkage import is_maths
from anyhip.compiler.ir.builder import Builder
from anyhip.compiler.ir.flow import Flow, bases
from anyhip.compiler.ir.model import (
    DIVISIONS,
    TRUE,
    Argument,
    Constant,
    Function,
    Instruction,
    Module,
    Value,
    integer_of,
)
from anyhip.compiler.ir.types import I32
from anyhip.compiler.targets.cpu import regions
from anyhip.compiler.targets.cpu.context import PLACE_IN_GROUP
from anyhip.compiler.targets.cpu.indices import by_reciprocal
from anyhip.compiler.targets.cpu.lane_shapes import UNIFORM, Shape, along, rough_shapes
from anyhip.compiler.targets.cpu.variant import Variant
from anyhip.compiler.targets.cpu.waits import sources_of

_MAX_COPIED = 300  # Instructions.
# A factor is as often the length of a row, and then the copy only takes time to compile.
_MAX_COPIED_FOR_STRIDES = 100
_MAX_STRIDE = 8  # Of a dividend.
_COORDINATES = ("__anyhip_thread_", "__anyhip_block_", "__anyhip_grid_dim_")


def add_copy(module: Module, kernel: Function, variant: Variant) -> None:
    code = list(kernel.instructions())
    if not any(i.op in DIVISIONS or _has_unknown_factor(i) for i in code):
        return
    flow = Flow(kernel)
    guesses = _Guesses(flow, variant)
    home = {i: block for block in flow.blocks for i in block.instructions}
    first = next(filter(guesses.found.__contains__, home), None)
    if first is None:
        return
    head = home[first]
    later = regions.only_after(flow, head)
    code = head.instructions[head.instructions.index(first) :]
    code += [i for block in later for i in block.instructions]
    divides = any(i.op in DIVISIONS for i in guesses.found)
    most = _MAX_COPIED if divides else _MAX_COPIED_FOR_STRIDES
    if len(code) > most or not all(map(_may_copy, code)):
        return
    region = [start := regions.start_block_at(kernel, head, first), *later]
    if not regions.is_closed(kernel, region):
        return
    test = _Test(Builder(module), set(code), variant.width)
    for instruction in filter(guesses.found.__contains__, code):
        test.add(instruction, guesses.found[instruction])
    if test.given:
        twin = regions.copy(kernel, region, test.given)
        test.build.branch(test.build.freeze(test.holds), twin[0], start)
        head.instructions[-1:] = test.build.block.instructions


def _has_unknown_factor(instruction: Instruction) -> bool:
    return instruction.op == "mul" and all(integer_of(v) is None for v in instruction.operands)


def _may_copy(instruction: Instruction) -> bool:
    """Not where threads meet, wait, or tell the checker what they do."""
    name = instruction.callee
    if instruction.op == "call":
        return name.startswith(("llvm.", "__nv_", *_COORDINATES)) or is_maths(name)
    return instruction.op not in ("fence", "alloca") and "volatile" not in instruction.flags


def _may_move(instruction: Instruction) -> bool:
    if instruction.op == "load":  # Of a field of a parameter, which nothing writes.
        path = sources_of([instruction.address], lambda _: True)
        is_field = all(
            step.op in ("getelementptr", "addrspacecast")
            and all(isinstance(index, Constant) for index in step.operands[1:])
            for step in path
        )
        return is_field and all(
            isinstance(base, Argument) and base.by_value for base in bases(instruction.address)
        )
    return regions.is_arithmetic(instruction) or instruction.callee.startswith(_COORDINATES)


class _Guesses:
    """`found` has, for a division, its dividend's stride. For a product it has which operand is the
    same in all lanes, and the value that makes them neighbours."""

    def __init__(self, flow: Flow, variant: Variant) -> None:
        self.found: dict[Instruction, tuple[int, int]] = {}
        self._blocks, self._width = flow.blocks, variant.width
        self._seed = along(variant.lane_primitive, variant.row_factor)
        self._assumed: dict[Value, Shape] = {}
        code = [i for block in flow.blocks for i in block.instructions]
        accesses = [i for i in code if i.op in ("load", "store", "atomicrmw")]
        shape = self._shapes()
        while new := [i for i in code if i not in self.found and self._divides_run(i, shape)]:
            for division in new:
                stride = shape(division.operands[0]).stride or 0
                self.found[division] = 0, stride
                self._assumed[division] = UNIFORM if "div" in division.op else Shape(stride)
            shape = self._shapes()
        uneven = [i for i in accesses if i.op != "atomicrmw" and shape(i.address).even]
        products = {access: list(_products(access, shape)) for access in uneven}
        for product, index in (pair for found in products.values() for pair in found):
            self._assumed[product] = shape(product.operands[1 - index])
        shape = self._shapes() if products else shape
        for access, found in products.items():
            stride, size = shape(access.address).stride or 0, access.accessed_type.size
            if len(found) == 1 and stride > 0 and size % stride == 0:
                self.found.setdefault(found[0][0], (found[0][1], size // stride))

    def _shapes(self) -> Callable[[Value], Shape]:
        return rough_shapes(
            self._blocks, self._width, lambda i: self._assumed.get(i) or self._seed(i)
        )

    def _divides_run(self, division: Instruction, shape: Callable[[Value], Shape]) -> bool:
        if division.op not in DIVISIONS or division.type.bits not in (32, 64):
            return False
        dividend, divisor = division.operands
        stride = shape(dividend).exact_stride or 0
        if shape(dividend).uniform and shape(divisor).uniform and integer_of(divisor) is None:
            # As in `i / w % h`. This too is quicker in the test, where it takes no real division.
            return not sources_of([dividend], regions.is_arithmetic).isdisjoint(self.found)
        is_long = (number := integer_of(divisor)) is None or number >= 2 * stride * self._width
        return 0 < stride <= _MAX_STRIDE and shape(divisor).uniform and is_long


def _products(
    access: Instruction, shape: Callable[[Value], Shape]
) -> Iterator[tuple[Instruction, int]]:
    """Those that give an address a stride of unknown size, each with the index of that factor."""
    for source in sources_of([access.address], lambda i: shape(i).even and i.op != "phi"):
        if _has_unknown_factor(source) and shape(source).even:
            strides = [shape(operand).stride for operand in source.operands]
            if None not in strides:
                yield source, strides.index(0)


class _Test:
    """Builds the test, and the values that the copy is `given` in place of the guessed ones."""

    def __init__(self, build: Builder, code: set[Instruction], width: int) -> None:
        self.build, self.width = build, width
        self.holds: Value = TRUE
        self.given: dict[Value, Value] = {}
        self._preview = regions.Preview(build, code, _may_move)
        self._lane = build.call(PLACE_IN_GROUP, I32)

    def add(self, instruction: Instruction, guess: tuple[int, int]) -> None:
        operands = [found for each in instruction.operands if (found := self._preview.of(each))]
        if len(operands) < 2:
            return
        build, (index, number) = self.build, guess
        if instruction.op == "mul":
            self._require(build.compare("eq", build.freeze(operands[index]), number))
            operands[index] = Constant(instruction.type, number)
            result: Value = build.add(instruction.copy(operands))
        else:
            quotient, rest = self._divide(operands[0], operands[1], number)
            result = quotient if "div" in instruction.op else rest
        self.given[instruction] = self._preview.known[instruction] = result

    def _divide(self, dividend: Value, divisor: Value, stride: int) -> tuple[Value, Value]:
        """From the first lane's dividend. With no sign bit set, signs make no difference."""
        build, span = self.build, stride * (self.width - 1)
        ahead = build.binary("mul", build.resize(self._lane, dividend.type), stride, "nsw", "nuw")
        first = build.freeze(build.binary("sub", dividend, ahead))
        divisor = build.freeze(divisor) if integer_of(divisor) is None else divisor
        quotient: Value = (
            build.binary("udiv", first, divisor)
            if dividend.type != I32 or isinstance(divisor, Constant)
            else build.freeze(by_reciprocal(build, "u", first, divisor))
        )
        rest = build.binary("sub", first, build.binary("mul", quotient, divisor))
        signs = build.binary(
            "or", build.binary("or", first, build.binary("add", first, span)), divisor
        )
        self._require(build.compare("sge", signs, 0))
        self._require(build.compare("slt", build.binary("add", rest, span), divisor))
        return quotient, build.binary("add", rest, ahead, "nsw", "nuw")

    def _require(self, condition: Value) -> None:
        self.holds = self.build.select(self.holds, condition, 0)
