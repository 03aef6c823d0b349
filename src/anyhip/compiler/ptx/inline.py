"""Replaces the `asm` statements of a function by portable IR."""

from __future__ import annotations

import re
from functools import lru_cache

from anyhip.base.errors import CompileError
from anyhip.compiler.frontend.linkage import location
from anyhip.compiler.ir import types
from anyhip.compiler.ir.flow import Flow
from anyhip.compiler.ir.metadata import unquote
from anyhip.compiler.ir.model import (
    Assembly,
    Block,
    Function,
    Instruction,
    Module,
    Value,
    integer_of,
    poison,
)
from anyhip.compiler.ir.types import VOID, Type
from anyhip.compiler.ptx.body import Body
from anyhip.compiler.ptx.parser import parse_inline
from anyhip.compiler.ptx.portable import REMEDY
from anyhip.compiler.ptx.scopes import SPACES, Variable
from anyhip.compiler.ptx.syntax import Code, NewerError, PtxError, UnsupportedError
from anyhip.compiler.ptx.writer import Cell

_ESCAPE = re.compile(r"\$(?:(\d+)|\{(\d+)(?::\w+)?\}|(\{:uid\}|[$()|]))")
_ESCAPES = {"$": "$", "(": "{", ")": "}", "|": "|", "{:uid}": "0"}
_WIDTHS = {"b": 1, "c": 16, "h": 16, "r": 32, "f": 32, "l": 64, "N": 64, "d": 64, "q": 128}
_SPACE_NAMES = {number: name for name, number in SPACES.items()}


def translate(module: Module, function: Function, warp: int, *, strict: bool) -> None:
    """A statement that cannot be translated raises `CompileError` if `strict`, and else stays."""
    if any(map(_assembly, function.instructions())):
        _Translation(module, function, warp, strict).run()


def _assembly(instruction: Instruction) -> Assembly | None:
    callee = instruction.operands[-1] if instruction.op == "call" else None
    return callee if isinstance(callee, Assembly) else None


@lru_cache(maxsize=1024)
def _parse(text: str) -> Code:
    return parse_inline(text)


class _Globals(dict[str, Variable]):
    """Assembly may name the program's own variables."""

    def __init__(self, module: Module) -> None:
        for item in module.variables:
            space = _SPACE_NAMES.get(item.space, "global")
            self[item.name] = Variable(item, space, item.content.size, item.content.element.size)


class _Translation:
    def __init__(self, module: Module, function: Function, warp: int, strict: bool) -> None:
        self.module, self.function, self.strict = module, function, strict
        self.body = Body(module, function, _Globals(module), warp)
        self.results: dict[Value, Value] = {}

    def run(self) -> None:
        function, body, flow = self.function, self.body, Flow(self.function)
        # A declaration comes before its uses in this order.
        for block in flow.order() if flow.reducible else flow.blocks:
            self.rewrite(block)
        function.blocks[0].instructions[:0] = body.prologue.block.instructions
        function.blocks += body.blocks
        function.replace(self.results)
        # LLVM took the assembly to touch no memory, unless it said otherwise.
        function.attributes = [w for w in function.attributes if not w.startswith("memory(")]
        for argument in function.arguments:
            words = ("readonly" if word == "readnone" else word for word in argument.attributes)
            argument.attributes = [word for word in words if word != "writeonly"]

    def rewrite(self, block: Block) -> None:
        build = self.body.build
        old, block.instructions, build.block = block.instructions, [], block
        for instruction in old:
            if not ((assembly := _assembly(instruction)) and self.attempt(instruction, assembly)):
                build.add(instruction)
        if build.block is not block:
            for phi in (phi for target in build.block.successors for phi in target.phis):
                phi.targets = [build.block if b is block else b for b in phi.targets]

    def attempt(self, call: Instruction, assembly: Assembly) -> bool:
        start = self.body.position()
        try:
            self.results[call] = self.statement(call, assembly)
        except PtxError as error:
            if self.strict:
                raise self.explained(error, call) from None
            self.body.go_back(start)
            return False
        if line := call.attachments.get("!dbg"):
            self.body.set_line(start, line)
        return True

    def explained(self, error: PtxError, call: Instruction) -> CompileError:
        where = location(self.module, self.function, call)
        quote = f" `{error.place.quote}`" if error.place else ""
        remedy = f"; {REMEDY}" * isinstance(error, UnsupportedError)
        if isinstance(error, NewerError):
            remedy = "; build for both, as with -arch=sm_80,sm_90, and test __CUDA_ARCH__ around it"
        return CompileError(f"{where}: error: in the inline PTX{quote}: {error.problem}{remedy}")

    def statement(self, call: Instruction, assembly: Assembly) -> Value:
        body = self.body
        constraints = [c for c in unquote(assembly.constraints).split(",") if c and c[0] != "~"]
        returned = list(call.type.members if call.type.kind == "struct" else [call.type])
        arguments, outputs = iter(call.arguments), list[tuple[Cell, Type]]()
        spellings: list[str] = []
        cells: list[Cell | None] = []
        for number, constraint in enumerate(constraints):
            letters = constraint.lstrip("=&%").partition("|")[0]
            is_result = constraint[0] == "=" and "*" not in constraint
            value = None if is_result else next(arguments)
            type = returned[len(outputs)] if value is None else value.type
            spelling, cell = f"%{number}", None
            if letters.isdigit():  # It gives an output its first value.
                cell = cells[int(letters)]
            elif value and letters[:1] in "ni" and (constant := integer_of(value)) is not None:
                spelling = str(constant)
            elif "*" not in constraint and (type.is_scalar or type.kind == "vector"):
                width = _WIDTHS.get(letters[:1]) or type.bits or 8 * type.size
                cell = Cell(body, type if type.bits == width else types.integer(width))
            elif is_result:
                raise UnsupportedError(f"operand {number} does not fit in a register")
            if cell:
                body.scopes.bind(spelling, cell)
                cell.set(body.integer(0) if value is None else body.term(value))
                outputs += [(cell, type)] * is_result
            spellings.append(spelling)
            cells.append(cell)
        code = _parse(
            _ESCAPE.sub(lambda m: _spell(m, spellings, cells), unquote(assembly.template))
        )
        if "~{memory}" in assembly.constraints:
            body.effect("__anyhip_fence_block")
        body.is_volatile = "sideeffect" in assembly.flags
        body.run(code, lambda _: "")
        values = [cell.get().viewed_as(type).value for cell, type in outputs]
        if call.type.kind != "struct":
            return values[0] if values else poison(VOID)
        result: Value = poison(call.type)
        for index, part in enumerate(values):
            result = body.build.insert(result, part, index)
        return result


def _spell(escape: re.Match[str], spellings: list[str], cells: list[Cell | None]) -> str:
    """An operand that is in a register is named as the program names it: `%0`."""
    if escape[3]:
        return _ESCAPES[escape[3]]
    number = int(escape[1] or escape[2])
    if number >= len(spellings):
        raise PtxError(f"there is no operand {number}")
    if cells[number] is None and spellings[number].startswith("%"):
        raise UnsupportedError(f"operand {number} must be a register or an integer constant")
    return spellings[number]
