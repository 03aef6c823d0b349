"""The variables that a module of PTX declares outside its functions, with their first values."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal

from anyhip.compiler.frontend.linkage import is_maths
from anyhip.compiler.ir import types
from anyhip.compiler.ir.model import (
    CONSTANT_SPACE,
    Aggregate,
    Constant,
    Expression,
    GlobalVariable,
    Module,
    Value,
    zero,
)
from anyhip.compiler.ir.types import I8, I64, PTR
from anyhip.compiler.ptx.kinds import KINDS, Kind
from anyhip.compiler.ptx.scopes import SPACES, Variable, declare_shared, element_bytes, storage
from anyhip.compiler.ptx.step import number_bits
from anyhip.compiler.ptx.syntax import (
    Byte,
    Declaration,
    Generic,
    Group,
    Name,
    Number,
    Offset,
    Operand,
    Place,
    PtxError,
)


def kind_of(variable: GlobalVariable) -> Literal["global", "constant"]:
    return "constant" if variable.space == CONSTANT_SPACE else "global"


def check_name(name: str, place: Place) -> None:
    """For what keeps its name, so that the host can ask for it."""
    is_libdevice = name.startswith("__nv_") and is_maths(name[5:].removeprefix("fast_"))
    if is_libdevice or name.startswith("__anyhip_") or name in ("vprintf", "__nv_fast_fdividef"):
        raise PtxError(f"the name `{name}` is reserved", place)


def define(module: Module, declarations: Sequence[Declaration], names: dict[str, Variable]) -> None:
    """Adds them to `names`, which has the functions."""
    defined = {each.name for each in declarations if not each.external}
    wanted = {
        each.name: each for each in declarations if each.external and each.name not in defined
    }
    chosen = [*wanted.values(), *(_closed(each) for each in declarations if not each.external)]
    for declaration in chosen:
        if declaration.name in names:
            raise PtxError(f"`{declaration.name}` is defined twice", declaration.place)
        names[declaration.name] = _declare(module, declaration)
    for declaration in chosen:
        variable = names[declaration.name].value
        assert isinstance(variable, GlobalVariable)
        if declaration.space != "shared" and not declaration.external:
            try:
                _initialize(variable, declaration, names)
            except PtxError as error:
                raise PtxError(error.problem, declaration.place) from None


def _closed(declaration: Declaration) -> Declaration:
    """An open first dimension is as long as the initializer."""
    dimensions, initializer = declaration.dimensions, declaration.initializer
    if dimensions[:1] == (0,) and isinstance(initializer, Group):
        return declaration._replace(dimensions=(len(initializer.items), *dimensions[1:]))
    return declaration


def _declare(module: Module, declaration: Declaration) -> Variable:
    if declaration.space not in SPACES or declaration.run is not None:
        raise PtxError("it must be declared within a function", declaration.place)
    check_name(declaration.name, declaration.place)
    if declaration.space == "shared":
        return declare_shared(module, declaration.name, declaration)
    content, alignment = storage(declaration)
    variable = GlobalVariable(declaration.name, content, SPACES[declaration.space])
    variable.alignment, variable.externally_initialized = alignment, not declaration.external
    module.globals[variable.name] = variable
    return Variable(variable, declaration.space, content.size, element_bytes(declaration))


def _leaves(value: Operand, shape: Sequence[int]) -> Iterator[Operand]:
    """The scalars of an initializer. NVIDIA's assembler does not pad a short inner list."""
    is_list = isinstance(value, Group) and value.bracket == "{"
    if is_list != bool(shape) or (isinstance(value, Group) and shape and value.items[shape[0] :]):
        raise PtxError("its initializer does not have its shape")
    if not isinstance(value, Group) or not shape:
        yield value
        return
    for item in value.items:
        yield from _leaves(item, shape[1:])


def _address(operand: Operand, names: dict[str, Variable]) -> Value:
    target = operand.target if isinstance(operand, Generic) else operand
    symbol = names.get(target[0]) if isinstance(target, Name | Offset) else None
    if symbol is None or symbol.space == "shared":
        raise PtxError("an initializer may hold numbers, and addresses of functions and globals")
    pointer = symbol.value
    if pointer.type != PTR:
        pointer = Expression("addrspacecast", PTR, [pointer])
    if isinstance(target, Offset) and target.amount:
        amount = target.amount * (symbol.element_size if target.in_elements else 1)
        pointer = Expression("getelementptr", PTR, [pointer, Constant(I64, amount % 2**64)])
        pointer.source = I8
    return pointer


def _pieces(
    leaves: Iterator[Operand], kind: Kind, names: dict[str, Variable]
) -> Iterator[tuple[int, bytes | Value]]:
    """By their offsets."""
    size, rest_of_address = kind.bits // 8, 0
    for index, leaf in enumerate(leaves):
        if isinstance(leaf, Number) and not rest_of_address:
            yield index * size, (number_bits(leaf, kind) % 2**kind.bits).to_bytes(size, "little")
        elif not isinstance(leaf, Byte):
            if size != 8:
                raise PtxError("an address in an initializer needs 64 bits")
            yield index * size, _address(leaf, names)
        elif size != 1 or leaf.mask != 0xFF << 8 * (-rest_of_address % 8):
            raise PtxError("an initializer must have all the bytes of an address, in their order")
        else:
            if not rest_of_address:
                yield index, _address(leaf.address, names)
            rest_of_address = (rest_of_address - 1) % 8


def _initialize(
    variable: GlobalVariable, declaration: Declaration, names: dict[str, Variable]
) -> None:
    size = variable.content.size
    if declaration.initializer is None:
        variable.initializer = zero(variable.content)
        return
    shape = [*declaration.dimensions, *[declaration.lanes] * (declaration.lanes > 1)]
    leaves = _leaves(declaration.initializer, shape)
    fields, run, end = list[Value](), bytearray(), 0

    def end_run(gap: int) -> None:
        if gap < 0:
            raise PtxError("its initializer does not have its shape")
        if run:
            escaped = "\\" + run.hex("\\")
            fields.append(Constant(types.array(len(run), I8), f'c"{escaped}"'))
            run.clear()
        fields.extend([zero(types.array(gap, I8))] * bool(gap))

    for offset, piece in _pieces(leaves, KINDS[declaration.type], names):
        if offset != end or not isinstance(piece, bytes):
            end_run(offset - end)
        if isinstance(piece, bytes):
            run += piece
        else:
            fields.append(piece)
        end = offset + (len(piece) if isinstance(piece, bytes) else 8)
    end_run(size - end)
    variable.content = types.struct([field.type for field in fields], packed=True)
    variable.initializer = Aggregate(variable.content, fields)
