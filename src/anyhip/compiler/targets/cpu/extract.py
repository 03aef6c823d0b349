"""Cuts one kernel, or the module's image, out of a module, and optimises it by itself.

The result is still the code of one thread, with every call inlined that can be.
"""

from __future__ import annotations

from typing import NamedTuple

from anyhip.compiler import native_code, toolchain
from anyhip.compiler.frontend.linkage import address_taken, drop_compiler_fences, is_state, reach
from anyhip.compiler.ir.builder import Builder
from anyhip.compiler.ir.model import (
    FALSE,
    SHARED_SPACE,
    Constant,
    Function,
    Global,
    GlobalVariable,
    Module,
    Value,
)
from anyhip.compiler.ir.parser import parse
from anyhip.compiler.ir.printer import to_text
from anyhip.compiler.ir.types import I64, VOID, align_up
from anyhip.compiler.ptx import portable
from anyhip.compiler.targets.cpu import waits

_RANGES = {"thread_index": (0, 1024), "lane": (0, 32)}
for _axis in "xyz":
    _RANGES |= {f"thread_{_axis}": (0, 1024), f"block_dim_{_axis}": (1, 1025)}
    _RANGES |= {f"block_{_axis}": (0, 2**31 - 1), f"grid_dim_{_axis}": (1, -(2**31))}
_INLINE = ["-mllvm", "-inline-threshold=1000"]


class Extract(NamedTuple):
    module: Module
    # Shared variables that the image's functions use. Every kernel that may call those agrees
    # with the image on where they are.
    common_shared: dict[str, int]
    common_bytes: int
    image_suspends: bool = False  # The kernel may call into the image, and wait there.


def image(text: str) -> Extract:
    module = parse(text)
    pointed_at = address_taken(module)
    common = _common_shared(module, pointed_at)
    exported = [*filter(is_state, module.variables), *pointed_at]
    return Extract(_optimise(module, exported), *common)


def kernel(text: str, symbol: str) -> Extract:
    module = parse(text)
    function, pointed_at = module.function(symbol), address_taken(module)
    common = _common_shared(module, pointed_at)
    for variable in filter(is_state, module.variables):
        variable.linkage, variable.initializer = "", None
    used = set(next(reach(module, [function])))
    if used.isdisjoint(module.globals[name] for name in common[0]):
        common = {}, 0
    callable_ = module.reachable(other for other in pointed_at if other in used)
    suspends = any(isinstance(f, Function) and waits.may_suspend(module, f) for f in callable_)
    for other in pointed_at:
        other.linkage = "available_externally"  # It may be inlined, but has one address.
    _copy_written_structs(module, function)
    return Extract(_optimise(module, [function]), *common, suspends)


def _common_shared(module: Module, pointed_at: list[Function]) -> tuple[dict[str, int], int]:
    offsets, end = {}, 0
    for item in sorted(module.reachable(pointed_at), key=lambda item: item.name):
        if isinstance(item, GlobalVariable) and item.space == SHARED_SPACE and item.is_defined:
            offsets[item.name] = align_up(end, item.alignment)
            end = offsets[item.name] + item.content.size
            item.linkage, item.initializer = "", None  # So the optimiser leaves it whole.
    return offsets, end


def _copy_written_structs(module: Module, kernel: Function) -> None:
    """All threads read one copy of the arguments, so one that writes a struct needs its own."""
    for argument in kernel.arguments:
        if argument.by_value and {"readonly", "readnone"}.isdisjoint(argument.attributes):
            build = Builder(module)
            copy = build.alloca(argument.by_value)
            copy.alignment = argument.alignment
            replacement: dict[Value, Value] = {argument: copy}
            kernel.replace(replacement)
            build.call(
                "llvm.memcpy",
                VOID,
                copy,
                argument,
                Constant(I64, copy.source.size),
                FALSE,
            )
            kernel.blocks[0].instructions[:0] = build.block.instructions
            # As a plain pointer it cannot stand in for the copy.
            argument.attributes = [
                w for w in argument.attributes if w.startswith(("byval", "align"))
            ]


def _optimise(module: Module, exported: list[Global]) -> Module:
    module.keep(exported)
    portable.translate_assembly(module, module.functions)
    for item in module.globals.values():
        if item in exported:
            item.linkage = ""
        elif item.is_defined and item.linkage != "available_externally":
            item.linkage = "internal"
    for function in module.functions:
        if bounds := _RANGES.get(function.name.removeprefix("__anyhip_")):
            function.prefix = ["noundef", "range(i32 {}, {})".format(*bounds)]
        if function.is_defined and not function.is_kernel:
            function.attributes = [
                a for a in function.attributes if a not in ("noinline", "optnone")
            ]
            if any(item.name in waits.COLLECTIVE for item in module.reachable([function])):
                function.attributes.append("alwaysinline")
    command = [
        *toolchain.device_ir_command(),
        "-O2",
        *toolchain.KEEP_SCALAR,
        *_INLINE,
        "-S",
        "-emit-llvm",
    ]
    primitives = native_code.linked("targets/cpu/native/cpu.hip", toolchain.bare_device_command())
    with portable.prepared(module) as library, primitives as options:
        text = toolchain.run([*command, *library, *options], to_text(module).encode()).data
    module = parse(text.decode(), flat=True)
    module.keep(module.globals[item.name] for item in exported)
    for function in module.functions:
        portable.finish(module, function)
        drop_compiler_fences(function)
    return module
