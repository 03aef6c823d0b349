"""Turns a module of PTX text into a bundle, which the CPU then runs like any other."""

from __future__ import annotations

from collections.abc import Iterator

from anyhip.base.errors import Error, Status
from anyhip.compiler import signature, toolchain
from anyhip.compiler.bundle import Bundle
from anyhip.compiler.frontend.describe import argument_offsets, with_needs
from anyhip.compiler.ir import types
from anyhip.compiler.ir.metadata import Metadata
from anyhip.compiler.ir.model import SHARED_SPACE, Argument, Block, Function, Module, Value, poison
from anyhip.compiler.ir.parser import parse
from anyhip.compiler.ir.printer import to_text
from anyhip.compiler.ir.types import I32, I64, PTR, VOID
from anyhip.compiler.ptx import variables
from anyhip.compiler.ptx.body import Body
from anyhip.compiler.ptx.instructions.control import deliver, fetch, passed_as, result_type
from anyhip.compiler.ptx.parser import parse_module
from anyhip.compiler.ptx.portable import BARRIERS
from anyhip.compiler.ptx.scopes import Variable, element_bytes, storage
from anyhip.compiler.ptx.syntax import Declaration, Place, PtxError, Routine, Unit
from anyhip.compiler.ptx.writer import Writer

MAX_BYTES = 256 << 20
_MAX_ARGUMENT_BYTES = 32764
_FILE = "<ptx>"
# What the driver supplies: the primitive for each, its result, and the arguments that it takes.
_SYSTEM_CALLS = {
    "vprintf": ("vprintf", I32, [PTR, PTR]),
    "malloc": ("__anyhip_malloc", PTR, [I64]),
    "free": ("__anyhip_free", VOID, [PTR]),
    "__assertfail": ("__anyhip_assert_fail", VOID, [PTR, PTR, I32, PTR]),
}


def bundle_of(data: bytes) -> Bundle:
    """Raises `hipErrorInvalidKernelFile`, which is CUDA's "invalid PTX"."""
    module, limits = translate(data)
    text = to_text(module)
    printed = parse(text)
    if BARRIERS in printed.globals:  # They are not the program's shared memory.
        del printed.globals[BARRIERS]
    kernels = with_needs(printed, [_signature(module.function(n), m) for n, m in limits.items()])
    state = [
        signature.Variable(v.name, v.name, v.content.size, v.alignment, variables.kind_of(v))
        for v in module.variables
        if v.space != SHARED_SPACE
    ]
    bitcode = toolchain.to_bitcode(text)
    return Bundle({k.symbol: k for k in kernels}, {v.symbol: v for v in state}, {}, bitcode)


def translate(data: bytes) -> tuple[Module, dict[str, int]]:
    """Also gives the kernels, each with the most threads that it allows in a block, or 0."""
    try:
        if len(data) > MAX_BYTES:
            raise PtxError(f"it is longer than {MAX_BYTES >> 20} MiB")
        text = data.partition(b"\0")[0].decode("utf-8-sig", errors="replace")
        unit = parse_module(text)
        kernels = {r.name: r.max_threads for r in unit.routines if r.is_kernel and r.code}
        return _Translation(unit).module, kernels
    except PtxError as error:
        place = error.place
        where = f", at line {place.line}, `{place.quote}`" if place else ""
        message = f"cannot load the PTX{where}: {error.problem}"
        raise Error(message, Status.hipErrorInvalidKernelFile) from None


def _signature(kernel: Function, max_threads: int) -> signature.Signature:
    """As a GPU's driver knows it: the parameters are only bytes."""
    offsets, size = argument_offsets(kernel.arguments)
    parameters = tuple(
        signature.Parameter(f"parameter {n}", "", offset, (a.by_value or a.type).size, "opaque")
        for n, (a, offset) in enumerate(zip(kernel.arguments, offsets, strict=True))
    )
    return signature.Signature(
        kernel.name, kernel.name, parameters, size, max_threads=max_threads, dialect="cuda"
    )


def _passed(declaration: Declaration) -> types.Type:
    if declaration.space not in ("reg", "param") or declaration.run is not None:
        raise PtxError("a parameter must be one `.param` or `.reg`", declaration.place)
    if declaration.space == "param":
        return passed_as(storage(declaration)[0].size)
    if declaration.lanes > 1 or declaration.dimensions:
        raise PtxError("a parameter in a register must be a scalar", declaration.place)
    return passed_as(1 if declaration.type == "pred" else element_bytes(declaration) or 1)


def _kernel_argument(declaration: Declaration) -> Argument:
    passed, (content, alignment) = _passed(declaration), storage(declaration)
    if passed.is_scalar and alignment == passed.size and not declaration.dimensions:
        return Argument(passed)
    argument = Argument(PTR, ["readonly", f"byval({content})", f"align {alignment}"])
    argument.by_value = content
    return argument


class _Lines:
    """Debug information that has only the lines of the PTX."""

    def __init__(self, metadata: Metadata) -> None:
        self._nodes = metadata.nodes
        self._file = self._add(f'!DIFile(filename: "{_FILE}", directory: "")')
        fields = f"language: DW_LANG_C99, file: {self._file}, emissionKind: NoDebug"
        self._unit = self._add(f"distinct !DICompileUnit({fields})")
        version = self._add('!{i32 2, !"Debug Info Version", i32 3}')
        metadata.named["!llvm.dbg.cu"] = f"!{{{self._unit}}}"
        metadata.named["!llvm.module.flags"] = f"!{{{version}}}"
        self._counted, self._line = 0, 1

    def _add(self, node: str) -> str:
        self._nodes[reference := f"!{len(self._nodes)}"] = node
        return reference

    def _number(self, place: Place) -> int:
        """Places come in their order, so the text is counted once."""
        self._line += place.text.count("\n", self._counted, place.start)
        self._counted = max(self._counted, place.start)
        return self._line

    def function(self, routine: Routine) -> str:
        return self._add(
            f'distinct !DISubprogram(name: "{routine.name}", file: {self._file}, '
            f"line: {self._number(routine.place)}, type: !DISubroutineType(types: !{{}}), "
            f"spFlags: DISPFlagDefinition, unit: {self._unit})"
        )

    def statement(self, function: Function, place: Place) -> str:
        return self._add(f"!DILocation(line: {self._number(place)}, scope: {function.debug})")


class _Translation:
    def __init__(self, unit: Unit) -> None:
        self.module, self.names = Module(), dict[str, Variable]()
        self.module.preamble.append(toolchain.EMPTY_DEVICE_MODULE.decode().strip())
        self.lines = _Lines(self.module.metadata)
        routines = list(self.routines(unit))
        for routine in routines:
            self.declare(routine)
        for alias, name in unit.aliases.items():
            if name not in self.names or any(r.name == alias and r.code for r in unit.routines):
                raise PtxError(f"`{alias}` cannot be an alias of `{name}`")
            self.names[alias] = self.names[name]
        variables.define(self.module, unit.variables, self.names)
        for routine in sorted(routines, key=lambda routine: routine.place.start):
            if routine.code is not None:
                self.define(routine)
            elif routine.name in _SYSTEM_CALLS and not routine.is_kernel:
                self.define_system_call(routine)
        self.drop_undefined({self.names[r.name].value: r.place for r in routines}, unit)

    @staticmethod
    def routines(unit: Unit) -> Iterator[Routine]:
        """Each one's definition, or else a declaration."""
        best: dict[str, Routine] = {}
        for routine in unit.routines:
            known = best.get(routine.name)
            if known and known.code and routine.code:
                raise PtxError(f"`{routine.name}` is defined twice", routine.place)
            best[routine.name] = known if known and known.code else routine
        return (routine for name, routine in best.items() if name not in unit.aliases)

    def declare(self, routine: Routine) -> None:
        if routine.is_kernel:
            variables.check_name(routine.name, routine.place)
            function = Function(routine.name, VOID, list(map(_kernel_argument, routine.parameters)))
            function.prefix = ["ptx_kernel"]
            if argument_offsets(function.arguments)[1] > _MAX_ARGUMENT_BYTES:
                problem = f"a kernel's parameters may take {_MAX_ARGUMENT_BYTES} bytes"
                raise PtxError(problem, routine.place)
        else:  # The prefix keeps it apart from the primitives and from libdevice.
            returns = result_type(list(map(_passed, routine.results)))
            arguments = [Argument(_passed(parameter)) for parameter in routine.parameters]
            function = Function(f"ptx.{routine.name}", returns, arguments)
        function.attributes = ["convergent", "nounwind"]
        self.module.globals[function.name] = function
        self.names[routine.name] = Variable(function, "function")

    def function(self, routine: Routine) -> Function:
        function = self.names[routine.name].value
        assert isinstance(function, Function)
        return function

    def define(self, routine: Routine) -> None:
        function = self.function(routine)
        function.debug = self.lines.function(routine)
        body = Body(self.module, function, self.names)
        body.way_out, first = Block(), body.build.block
        for declaration, argument in zip(routine.parameters, function.arguments, strict=True):
            if argument.by_value:
                symbol = Variable(
                    argument, "param", argument.by_value.size, element_bytes(declaration)
                )
                body.scopes.bind(declaration.name, symbol)
            else:
                body.scopes.bind(declaration.name, made := body.scopes.make(declaration))
                deliver(body, made, argument)
        results = [body.scopes.make(declaration) for declaration in routine.results]
        for declaration, made in zip(routine.results, results, strict=True):
            body.scopes.bind(declaration.name, made)
        assert routine.code is not None
        body.run(routine.code, lambda place: self.lines.statement(function, place))
        body.fall_into(body.way_out)
        values = [fetch(body, result) for result in results]
        whole: Value = poison(function.returns)
        for index, value in enumerate(values if values[1:] else ()):
            whole = body.build.insert(whole, value, index)
        body.build.ret(*([whole] if values[1:] else values))
        body.prologue.jump(first)
        function.blocks = [body.prologue.block, first, *body.blocks]

    def define_system_call(self, routine: Routine) -> None:
        function, writer = self.function(routine), Writer(self.module)
        primitive, returns, wanted = _SYSTEM_CALLS[routine.name]
        given = [argument.type for argument in function.arguments]
        fits = function.returns == VOID or (returns != VOID and function.returns.is_scalar)
        if len(given) < len(wanted) or not fits or not all(type.is_scalar for type in given):
            raise PtxError(f"`{routine.name}` is not declared as CUDA has it", routine.place)
        pairs = zip(function.arguments, wanted, strict=False)
        result = writer.effect(primitive, returns, *(writer.term(a).viewed_as(t) for a, t in pairs))
        writer.build.ret(*[result.viewed_as(function.returns).value] if routine.results else [])
        function.blocks = [writer.build.block]

    def drop_undefined(self, places: dict[Value, Place], unit: Unit) -> None:
        """Nothing is linked to a module, so it may declare only what it does not use."""
        module = self.module
        places |= {self.names[v.name].value: v.place for v in unit.variables if v.space != "shared"}
        roots = [
            g for g in module.globals.values() if g.is_defined and not g.name.startswith("ptx.")
        ]
        module.keep(roots)
        for item in module.globals.values():
            if item in places and not item.is_defined:
                raise PtxError("it is used, and the module does not define it", places[item])
