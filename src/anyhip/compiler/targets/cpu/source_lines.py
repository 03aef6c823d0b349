"""Carries source lines into the object, for the report of a fault, debuggers and profilers.

What was inlined from a library's header counts as the program's line that called it.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from functools import cache

from anyhip.compiler.frontend.linkage import is_library
from anyhip.compiler.instrument.debugging import VARIABLE, is_debuggable
from anyhip.compiler.ir.model import Function, Instruction, Module, Value
from anyhip.compiler.library_files import is_library_file

# Without this, LLVM verifies the whole module whenever it reads one with debug information.
CLANG_OPTIONS = ["-mllvm", "-disable-auto-upgrade-debug-info"]

_LOCATION = re.compile(r"(?:line: (\d+), )?(?:column: \d+, )?scope: (!\d+)(?:, inlinedAt: (!\d+))?")
_NOWHERE: Mapping[str, str] = {}


def keep_only_own(module: Module) -> None:
    """Leave each instruction one attachment: its line in the program's own source, if any."""
    metadata, alike = module.metadata, dict[tuple[str, ...], Mapping[str, str]]()

    @cache
    def is_in_library(scope: str) -> bool:
        return is_library_file(metadata.node(metadata.node(scope).file).text("filename"))

    @cache
    def own(location: str) -> Mapping[str, str]:
        if not (found := _LOCATION.search(metadata.nodes.get(location, ""))):
            return _NOWHERE
        line, scope, caller = fields = found.groups("")
        if caller and (line in ("", "0") or is_in_library(scope)):
            return own(caller)
        return _NOWHERE if line in ("", "0") else alike.setdefault(fields, {"!dbg": location})

    for function in module.functions:
        lost = []
        for instruction in function.instructions():
            if VARIABLE not in instruction.attachments:
                instruction.attachments = own(instruction.attachments.get("!dbg", ""))
            if not instruction.attachments and instruction.op in ("load", "store", "call"):
                lost.append(instruction)
        if is_debuggable(function):  # What has no line there comes before a breakpoint.
            lost = [call for call in lost if call.op == "call" and not is_library(call.callee)]
        if lost and function.debug:
            _borrow_lines(module, function, lost)


def _borrow_lines(module: Module, function: Function, lost: list[Instruction]) -> None:
    """The optimiser drops the line of what it moves or merges. That of a neighbour in the flow of
    data is the best guess, and a call must have one."""
    users: dict[Value, list[Value]] = {instruction: [] for instruction in lost}
    for user in function.instructions():
        for operand in users.keys() & user.operands:
            users[operand].append(user)
    start = _start_of(module, function)
    for instruction in lost:
        near = (*reversed(instruction.operands), *users[instruction])
        lines = (each.attachments for each in near if isinstance(each, Instruction))
        is_call = instruction.op == "call"
        instruction.attachments = next(filter(None, lines), start if is_call else _NOWHERE)


def _start_of(module: Module, function: Function) -> Mapping[str, str]:
    line = module.metadata.node(function.debug).number("line")
    return {"!dbg": module.metadata.add(f"!DILocation(line: {line}, scope: {function.debug})")}


def describe_runners(module: Module, runners: Iterable[Function], kernel: Function) -> None:
    """The kernel is inlined into its runners, and its lines last only if they have one too."""
    if not kernel.debug:
        return
    node = module.metadata.node(kernel.debug)
    fields = f'name: {node.name[:-1]}.blocks", file: {node.file}, line: {node.number("line")}'
    fields += ", type: !DISubroutineType(types: !{}), flags: DIFlagArtificial"
    fields += f", spFlags: DISPFlagDefinition, unit: {node.unit}"
    for runner in runners:
        runner.debug = module.metadata.add(f"distinct !DISubprogram({fields})")
        start = _start_of(module, runner)
        for instruction in runner.instructions():
            instruction.attachments = start


def have_written(module: Module) -> None:
    """Ask LLVM for DWARF. Nothing else in the named metadata concerns this target."""
    metadata = module.metadata
    units = metadata.items("!llvm.dbg.cu")
    for unit in units:
        text = metadata.nodes[unit]
        metadata.nodes[unit] = text.replace("NoDebug", "FullDebug, nameTableKind: None")
    versions = ('!{i32 2, !"Debug Info Version", i32 3}', '!{i32 7, !"Dwarf Version", i32 4}')
    named = {"!llvm.dbg.cu": units, "!llvm.module.flags": [*map(metadata.add, versions)]}
    metadata.named = {name: f"!{{{', '.join(nodes)}}}" for name, nodes in named.items() if units}
