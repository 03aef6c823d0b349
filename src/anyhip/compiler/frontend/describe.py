"""Reads kernels' signatures and variables' names from a module's debug information."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from anyhip.base.errors import CompileError
from anyhip.compiler.frontend.linkage import WARP_PRIMITIVES, reach
from anyhip.compiler.ir.metadata import Metadata, Node
from anyhip.compiler.ir.model import (
    CONSTANT_SPACE,
    SHARED_SPACE,
    Argument,
    Function,
    Global,
    GlobalVariable,
    Module,
)
from anyhip.compiler.ir.types import align_up
from anyhip.compiler.signature import LAUNCH_LIST, Parameter, Signature, Variable

_QUALIFIERS = {"DW_TAG_const_type": "const", "DW_TAG_volatile_type": "volatile"}
_TRANSPARENT = {*_QUALIFIERS, "DW_TAG_typedef", "DW_TAG_restrict_type", "DW_TAG_atomic_type"}
_TRANSPARENT |= {"DW_TAG_enumeration_type", "DW_TAG_template_alias"}
_POINTERS = {
    "DW_TAG_pointer_type": "*",
    "DW_TAG_reference_type": "&",
    "DW_TAG_rvalue_reference_type": "&&",
}
_STRUCTS = {"DW_TAG_structure_type", "DW_TAG_class_type"}
_FAMILIES = {"signed": "int", "signed_char": "int", "float": "float", "complex_float": "complex"}
# Classes that wrap a number whose format their fields do not show.
_WRAPPERS = {"__half": "float16", "__half2": "float16", "hip_bfloat16": "bfloat16"}
_WRAPPERS |= {f"__{v}_bfloat16{n}": "bfloat16" for v in ("hip", "nv") for n in ("", "2")}
_MAX_ARGUMENT_BYTES = 32764


def argument_offsets(arguments: Sequence[Argument]) -> tuple[list[int], int]:
    """Where each of a kernel's arguments is packed, and where the last one ends."""
    offsets, end = [], 0
    for argument in arguments:
        offsets.append(align_up(end, argument.alignment))
        end = offsets[-1] + (argument.by_value or argument.type).size
    return offsets, end


def signature(module: Module, kernel: Function) -> Signature:
    """Without what `with_needs` adds."""
    types = _Types(module.metadata)
    program = types.metadata.node(kernel.debug)
    declared = types.metadata.items(types.metadata.node(program.type).types)[1:]
    locals_ = map(types.metadata.node, types.metadata.items(program.retainedNodes))
    names = {node.number("arg") - 1: node.text("name") for node in locals_}
    offsets, size = argument_offsets(kernel.arguments)
    name = types.qualified(program) or kernel.name
    if size > _MAX_ARGUMENT_BYTES:
        raise CompileError(
            f"{types.metadata.location(kernel.debug)}: error: the parameters of {name} take {size} "
            f"bytes, and a kernel's may take {_MAX_ARGUMENT_BYTES}; pass a pointer"
        )
    parameters = []
    for index, (argument, offset) in enumerate(zip(kernel.arguments, offsets, strict=True)):
        reference = declared[index] if len(declared) == len(offsets) else ""
        parameter = types.parameter(names.get(index) or f"arg{index}", reference, offset)
        parameters.append(parameter._replace(size=(argument.by_value or argument.type).size))
    bounds = [word.split("=")[1] for word in kernel.attributes if '"nvvm.maxntid"' in word]
    max_threads = int(bounds[0].strip('"')) if bounds else 0
    return Signature(kernel.name, name, tuple(parameters), size, max_threads=max_threads)


def with_needs(module: Module, signatures: Sequence[Signature]) -> Iterator[Signature]:
    """The signatures, with what each kernel's code may need of the device."""
    kernels = [module.function(signature.symbol) for signature in signatures]
    for signature, used in zip(signatures, reach(module, kernels), strict=True):
        shared = 0
        for item in used:
            if isinstance(item, GlobalVariable) and item.space == SHARED_SPACE and item.is_defined:
                shared = align_up(shared, item.alignment) + item.content.size
        names = {item.name for item in used}
        yield signature._replace(
            static_shared_bytes=shared,
            launches_kernels=LAUNCH_LIST in names,
            needs_warps=not names.isdisjoint(WARP_PRIMITIVES) or any(map(_may_be_in_step, used)),
        )


def _may_be_in_step(item: Global) -> bool:
    """Whether code has what warp-synchronous programs are made of, other than the primitives."""
    signs = ("store volatile ", ".sync", "activemask")
    return isinstance(item, Function) and any(sign in item.unparsed for sign in signs)


def variable(module: Module, item: GlobalVariable) -> Variable:
    initial = module.globals.get(item.name + ".managed")
    storage = initial if isinstance(initial, GlobalVariable) else item
    node = module.metadata.node(module.metadata.node(storage.debug).var)
    name = _Types(module.metadata).qualified(node) or item.name
    if storage is not item:
        return Variable(item.name, name, storage.content.size, storage.alignment, "managed")
    if item.space == CONSTANT_SPACE:
        return Variable(item.name, name, item.content.size, item.alignment, "constant")
    return Variable(item.name, name, item.content.size, item.alignment, "global")


def check_layouts(module: Module) -> None:
    """Refuse `long double` in memory that the host may see: it has 16 bytes there and 8 here."""
    metadata, types = module.metadata, _Types(module.metadata)
    if not any('!DIBasicType(name: "long double"' in text for text in metadata.nodes.values()):
        return
    declarations = [function.debug for function in module.functions if function.is_kernel]
    declarations += [
        metadata.node(v.debug).var for v in module.variables if v.externally_initialized
    ]
    suspects = [(place, metadata.node(place).type) for place in declarations]
    # Pointers that code casts to, as from a `void *`. Debug information does not say where.
    for unit in metadata.items("!llvm.dbg.cu"):
        casts = metadata.items(metadata.node(unit).retainedTypes)
        pointers = (cast for cast in casts if metadata.node(cast).tag in _POINTERS)
        suspects += [
            (types.declaration(cast) or "".join(declarations[:1]), cast) for cast in pointers
        ]
    for place, type in suspects:
        if types.holds_long_double(type):
            raise CompileError(
                f"{metadata.location(place)}: error: {metadata.node(place).text('name')} shares a "
                "long double with the host, which gives it 16 bytes to the device's 8; use double"
            )


class _Types:
    def __init__(self, metadata: Metadata) -> None:
        self.metadata = metadata

    def qualified(self, node: Node) -> str:
        name, scope = node.text("name"), self.metadata.node(node.scope)
        while name and scope.kind in ("DINamespace", "DICompositeType", "DISubprogram"):
            if scope.name and not scope.exportSymbols:
                name = f"{scope.text('name')}::{name}"
            scope = self.metadata.node(scope.scope)
        return name

    def resolve(self, reference: str) -> tuple[Node, bool]:
        """The type under any aliases and qualifiers, and whether it is const."""
        node, const = self.metadata.node(reference), False
        while node.tag in _TRANSPARENT:
            const |= node.tag == "DW_TAG_const_type"
            node = self.metadata.node(node.baseType)
        return node, const

    def declaration(self, reference: str) -> str:
        """The nearest type behind pointers and qualifiers that has a source line, if any has."""
        while (node := self.metadata.node(reference)).kind and not node.line:
            reference = node.baseType
        return reference if node.kind else ""

    def spelling(self, reference: str) -> str:
        node = self.metadata.node(reference)
        if node.kind == "DISubroutineType":
            result, *parameters = map(self.spelling, self.metadata.items(node.types))
            return f"{result} ({', '.join(parameters)})"
        if node.name or not node.kind:
            return self.qualified(node) or "void"
        base = self.spelling(node.baseType)
        if node.tag in _POINTERS:
            return base + ("" if base.endswith("*") else " ") + _POINTERS[node.tag]
        if node.tag in _QUALIFIERS:
            word = _QUALIFIERS[node.tag]
            return base + word if base.endswith("*") else f"{word} {base}"
        if node.tag == "DW_TAG_array_type":
            ranges = map(self.metadata.node, self.metadata.items(node.elements))
            return base + "".join(f"[{r.number('count') or ''}]" for r in ranges)
        return base if node.tag in _TRANSPARENT else "(unnamed)"

    def members(self, node: Node) -> Iterator[tuple[Node, int]]:
        """The fields of a struct and of its bases, with their offsets in bytes."""
        for member in map(self.metadata.node, self.metadata.items(node.elements)):
            offset = member.number("offset") // 8
            if member.tag == "DW_TAG_member" and "DIFlagStaticMember" not in member.flags:
                yield member, offset
            elif member.tag == "DW_TAG_inheritance":
                for inherited, within in self.members(self.resolve(member.baseType)[0]):
                    yield inherited, offset + within

    def dtype(self, reference: str) -> str:
        node, _ = self.resolve(reference)
        name, encoding = node.text("name"), node.encoding.removeprefix("DW_ATE_")
        if name in _WRAPPERS or name == "__bf16":
            return _WRAPPERS.get(name, "bfloat16")
        if encoding:
            family = _FAMILIES.get(encoding, "uint")
            return "bool" if encoding == "boolean" else f"{family}{node.size}"
        if node.tag == "DW_TAG_array_type":
            return self.dtype(node.baseType)
        members = [member for member, _ in self.members(node)]
        if any("DIFlagBitField" in member.flags for member in members):
            return ""
        dtypes = {self.dtype(member.baseType) for member in members}
        return dtypes.pop() if len(dtypes) == 1 else ""

    def parameter(self, name: str, reference: str, offset: int) -> Parameter:
        node, _ = self.resolve(reference)
        spelling = self.spelling(reference) if reference else "(unknown)"
        known = Parameter(name, spelling, offset, node.number("size") // 8, "opaque")
        if node.tag in _POINTERS:
            dtype, const = self.dtype(node.baseType), self.resolve(node.baseType)[1]
            return known._replace(kind="pointer", size=8, dtype=dtype, const=const)
        dtype = self.dtype(reference)
        if node.encoding or (node.text("name") in _WRAPPERS and known.size == 2):
            return known._replace(kind="scalar", dtype=dtype)
        if node.tag == "DW_TAG_array_type":
            return known._replace(kind="array", dtype=dtype)
        members = list(self.members(node))
        if node.tag not in _STRUCTS or any("DIFlagBitField" in m.flags for m, _ in members):
            return known
        fields = tuple(self.parameter(m.text("name"), m.baseType, at) for m, at in members)
        return known._replace(kind="struct", dtype=dtype, fields=fields)

    def holds_long_double(self, reference: str) -> bool:
        """In itself, or in what it points to."""
        pending, seen = [reference], {reference}
        while pending:
            node = self.metadata.node(pending.pop())
            if node.kind == "DIBasicType" and node.text("name") == "long double":
                return True
            inner = {node.baseType, *self.metadata.items(node.types)}
            inner |= {member.baseType for member, _ in self.members(node)}
            pending += inner - seen
            seen |= inner
        return False
