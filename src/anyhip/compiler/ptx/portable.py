"""What the rest of the compiler asks of this package, around the optimisation of a kernel.

Most kernels have no PTX, so the translator is imported only for one that does.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from anyhip.compiler import native_code, toolchain
from anyhip.compiler.frontend.linkage import is_maths, use_error
from anyhip.compiler.ir.builder import Builder
from anyhip.compiler.ir.model import Assembly, Function, Global, Module
from anyhip.compiler.ir.types import PTR, VOID

LIBRARY = "__anyhip_ptx_"  # The prefix of what native/library.hip defines.
REMEDY = "write it in C++, or compile with --nvidia-only"
# These get their meaning once they have been inlined into a kernel.
EXIT, IS_LOCAL, IS_CONSTANT = "__anyhip_exit", "__anyhip_is_local", "__anyhip_is_constant"
BARRIERS = "anyhip.barriers"  # The shared variable behind the barriers that have a count.
# Calls that tell the checker of asynchronous copies. They are dropped unless it renames them.
COPY_STARTED = "__anyhip_copy_started"  # Its target and its bytes.
COPIES_COMMITTED = "__anyhip_copies_committed"
COPIES_AWAITED = "__anyhip_copies_awaited"  # Those that were followed by at least so many commits.
COPY_NOTES = (COPY_STARTED, COPIES_COMMITTED, COPIES_AWAITED)
# A value's or a line's number, after the quoted text of an `asm` statement or as its result.
_LOCAL_NAME = re.compile(r'^ *%\d+|[%!#]\d+(?=[^"]*$)')


def _has_assembly(function: Function) -> bool:
    if function.unparsed:
        return " asm " in function.unparsed
    calls = (instruction for instruction in function.instructions() if instruction.op == "call")
    return any(isinstance(call.operands[-1], Assembly) for call in calls)


def _is_on_cpu(name: str) -> bool:
    """False for what only NVIDIA's hardware or libdevice has."""
    if name.startswith(("llvm.nvvm.", "llvm.va_start")):
        return False
    if not name.startswith("__nv_") or name == "__nv_fast_fdividef":
        return True
    return is_maths(name.removeprefix("__nv_").removeprefix("fast_"))


def _require_portable_calls(module: Module, function: Function) -> None:
    for item, _ in module.mentions(function):
        if isinstance(item, Function) and not _is_on_cpu(item.name):
            raise use_error(module, item, f"cannot run on the CPU; {REMEDY}")


def require_all_portable(module: Module, functions: Iterable[Function]) -> None:
    """Like `require_portable`, for functions that are not needed afterwards. A template's instances
    mostly have the same statements of assembly, so only the first of those is translated."""
    passed: set[frozenset[str]] = set()
    for function in functions:
        lines = (line for line in function.unparsed.splitlines() if " asm " in line)
        statements = frozenset(_LOCAL_NAME.sub("", line) for line in lines)
        if statements and statements in passed:
            _require_portable_calls(module, function)
        else:
            require_portable(module, function)
            passed.add(statements)


def require_portable(module: Module, function: Function, warp: int = 32) -> None:
    """Refuse what only NVIDIA's hardware or libraries can do. Assembly gets translated."""
    _require_portable_calls(module, function)
    if _has_assembly(function):
        from anyhip.compiler.ptx import inline

        inline.translate(module, function, warp, strict=True)


def translate_assembly(module: Module, items: Iterable[Global], warp: int) -> None:
    """What cannot be translated stays, as it may yet prove dead."""
    for item in items:
        if isinstance(item, Function) and _has_assembly(item):
            from anyhip.compiler.ptx import inline

            inline.translate(module, item, warp, strict=False)


def drop_calls(module: Module, names: Collection[str]) -> None:
    for function in module.functions if any(name in module.globals for name in names) else ():
        for block in function.blocks:
            block.instructions = [i for i in block.instructions if i.callee not in names]


@contextmanager
def prepared(module: Module) -> Iterator[list[str]]:
    """Readies a translated module for the optimiser. Gives the options that link what it needs,
    which must come before those that link the primitives."""
    drop_calls(module, COPY_NOTES)
    for function in module.functions:
        if function.is_kernel and BARRIERS in module.globals:
            _reset_barriers(module, function)
        elif function.is_defined and not function.is_kernel and IS_LOCAL in module.globals:
            reaches = module.globals[IS_LOCAL] in module.reachable([function])
            function.attributes += ["alwaysinline"] * (
                reaches and "optnone" not in function.attributes
            )
    if any(name.startswith(LIBRARY) for name in module.globals):
        with native_code.linked("ptx/native/library.hip", toolchain.device_command()) as options:
            yield options
    else:
        yield []


def _reset_barriers(module: Module, kernel: Function) -> None:
    build, entry = Builder(module), kernel.blocks[0].instructions
    state = build.cast("addrspacecast", module.globals[BARRIERS], PTR)
    build.call(f"{LIBRARY}reset_barriers", VOID, state)
    entry[:0] = build.block.instructions


def finish(module: Module, function: Function, warp: int) -> None:
    """After optimisation."""
    require_portable(module, function, warp)
    if not module.globals.keys().isdisjoint([EXIT, IS_LOCAL, IS_CONSTANT]):
        from anyhip.compiler.ptx import after_inlining

        after_inlining.resolve(module, function)
