"""The video instructions, which pick bytes or halves of their operands and merge the results."""

from __future__ import annotations

import re

from anyhip.compiler.ptx.instructions.comparisons import RELATIONS, relate
from anyhip.compiler.ptx.instructions.table import Table
from anyhip.compiler.ptx.kinds import U32
from anyhip.compiler.ptx.step import Step
from anyhip.compiler.ptx.syntax import Name, Operand, PtxError
from anyhip.compiler.ptx.terms import Term, join

TABLE = Table()
_OPERATIONS = ("add", "sub", "absdiff", "min", "max", "set")
_WIDTHS = {"b": 8, "h": 16}


def _bare(step: Step, index: int, pattern: str) -> tuple[Operand, str, bool]:
    """An operand, its selector, and whether it is negated."""
    operand = step.operand(index)
    if not isinstance(operand, Name):
        return operand, "", False
    if operand.selector and not re.fullmatch(pattern, operand.selector):
        raise PtxError(f"`.{operand.selector}` is no selector for this operand")
    negated = operand.sign == "-" and step.name == "vmad"
    return Name(operand.text, sign="" if negated else operand.sign), operand.selector, negated


def _scalar(step: Step, index: int, signed: bool) -> tuple[Term, bool]:
    """The chosen part, in 64 bits, and whether it is negated."""
    operand, selector, negated = _bare(step, index, "b[0-3]|h[01]")
    width = _WIDTHS.get(selector[:1], 32)
    part = step.read(operand, U32).field(width * int(selector[1:] or 0), width, signed)
    return part.to(64).with_sign(True), negated


def _signs(step: Step) -> list[bool]:
    """Of the result and the two sources."""
    count = 2 if step.name.startswith("vset") else 3
    return [False, *(step.kind("u32 s32").signed for _ in range(count))][-3:]


def _operate(operation: str, how: str, left: Term, right: Term) -> Term:
    match operation:
        case "add" | "sub":
            return left.binary(operation, right)
        case "absdiff":
            return abs(left - right)
        case "avrg":
            total = left + right
            return total + (total >= 0).to(total.width) >> 1
        case "min" | "max":
            return left.min(right) if operation == "min" else left.max(right)
        case "set":
            return relate(how, left, right).to(left.width).with_sign(True)
    count = right.min(32) if how == "clamp" else right & 31
    return left << count << 30 >> 30 if operation == "shl" else left >> count  # It has 34 bits.


def _how(step: Step, operation: str) -> str:
    choices = {"set": RELATIONS, "shl": "clamp wrap", "shr": "clamp wrap"}
    return step.choice(choices[operation]) if operation in choices else ""


@TABLE(" ".join(f"v{name}" for name in (*_OPERATIONS, "shl", "shr")))
def _single(step: Step) -> None:
    operation, signs = step.name[1:], _signs(step)
    target, selector, _ = _bare(step, 0, "b[0-3]|h[01]")
    sources = [_scalar(step, index, signs[index])[0] for index in (1, 2)]
    result = _operate(operation, _how(step, operation), *sources)
    width = _WIDTHS.get(selector[:1], 32)
    if step.has("sat"):
        result = result.clamped(width, signs[0])
    if second := step.optional("add min max"):
        result = _operate(second, "", result.to(32).with_sign(signs[0]), step.read(3, U32))
    elif selector:
        fields = step.read(3, U32).split(width)
        fields[int(selector[1])] = result.to(width)
        result = join(fields)
    step.write(target, result.to(32))


@TABLE("vmad")
def _multiply_add(step: Step) -> None:
    signs = _signs(step)
    (left, minus_left), (right, minus_right) = (_scalar(step, n, signs[n]) for n in (1, 2))
    negates = minus_left != minus_right
    signed = signs[1] or signs[2] or negates or _bare(step, 3, "")[2]
    addend, subtracts = _scalar(step, 3, signed)
    product, addend = left.to(128) * right.to(128), addend.to(128)
    total = (-product if negates else product) + (-addend if subtracts else addend)
    total = total + int(step.has("po")) >> int(step.optional("shr7 shr15")[3:] or 0)
    step.write(0, (total.clamped(32, signed) if step.has("sat") else total).to(32))


@TABLE(" ".join(f"v{name}{count}" for name in (*_OPERATIONS, "avrg") for count in (2, 4)))
def _packed(step: Step) -> None:
    operation, count, signs = step.name[1:-1], int(step.name[-1]), _signs(step)
    width, letter = 32 // count, "h" if count == 2 else "b"
    target, mask, _ = _bare(step, 0, f"{letter}[0-{count - 1}]+")
    operands = [_bare(step, n, f"{letter}[0-{2 * count - 1}]{{{count}}}") for n in (1, 2)]
    fields = [field for operand, *_ in operands for field in step.read(operand, U32).split(width)]

    def chosen(side: int, part: int) -> Term:
        selector = operands[side][1]
        field = fields[int(selector[-1 - part]) if selector else side * count + part]
        return field.with_sign(signs[1 + side]).to(32).with_sign(True)

    how, saturates, adds = _how(step, operation), step.has("sat"), step.has("add")
    total = step.read(3, U32)
    merged = total.split(width)
    for part in {int(digit) for digit in mask[1:]} or range(count):
        result = _operate(operation, how, chosen(0, part), chosen(1, part))
        result = result.clamped(width, signs[0]) if saturates else result
        total, merged[part] = total + result, result.to(width)
    step.write(target, total if adds else join(merged))
