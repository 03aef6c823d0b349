"""What `anyhip cover` adds to a module: a flag for each line and each way of a branch.

It takes two steps. `mark` puts an intrinsic that does nothing at each of those points. The front
end does that before it optimises, if asked, so that the points stay those of the source. Other
code is marked as it was stored. `instrument` then makes the marks set flags.

A mark's location is its point: the column is 0 for the line itself, or else numbers a way.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from anyhip.compiler.instrument.cover_folder import TEXTS, Point
from anyhip.compiler.ir.builder import Builder
from anyhip.compiler.ir.metadata import Node
from anyhip.compiler.ir.model import Block, Constant, Function, Instruction, Module
from anyhip.compiler.ir.parser import parse
from anyhip.compiler.ir.printer import body_text, to_text
from anyhip.compiler.ir.types import I32, VOID
from anyhip.compiler.library_files import is_library_file

SUPPORT = ("instrument/native/covered.c",)

_MARK, _SET_FLAG = "llvm.sideeffect", "__anyhip_cover"
_DEFINITION = re.compile(r"^(define .* !dbg (!\d+)\b.*\{\n)(?s:.*?)\n\}$", re.MULTILINE)


def _is_the_programs(file: str) -> bool:
    return file.startswith(TEXTS) or not (file.startswith("<") or is_library_file(file))


def mark(text: str) -> str:
    """Only the bodies of the program's functions change, as the IR model drops some of the rest."""
    module = parse(text)
    marker, nodes = _Marker(module), module.metadata.nodes
    functions, known = {f.debug: f for f in module.functions}, len(nodes)

    def marked(definition: re.Match[str]) -> str:
        head, debug = definition.groups()
        if not _is_the_programs(module.metadata.location(debug)):
            return definition[0]
        marker.mark(functions[debug])
        return f"{head}{body_text(functions[debug])}\n}}"

    text = _DEFINITION.sub(marked, text)
    return "\n".join([text, *(f"{name} = {nodes[name]}" for name in [*nodes][known:]), ""])


def instrument(text: str) -> tuple[str, list[list[Point]]]:
    """Also returns the points that each flag stands for."""
    module = parse(text)
    marker = _Marker(module)
    declared = module.declare(_SET_FLAG, VOID, [I32])
    declared.attributes = ["nomerge", "nounwind", "willreturn", "memory(inaccessiblemem: write)"]
    flags: list[list[Point]] = []
    for function in module.functions:
        if f"@{_MARK}(" not in function.unparsed:
            marker.mark(function)
        for block in function.blocks:
            _set_flags(module, block, flags)
    return to_text(module), flags


def _set_flags(module: Module, block: Block, flags: list[list[Point]]) -> None:
    """Marks share a flag unless a call lies between them, which may not return."""
    old, block.instructions, shares = block.instructions, [], False
    for instruction in old:
        if instruction.callee != _MARK:
            block.instructions.append(instruction)
            is_plain = instruction.callee.startswith("llvm.") and "trap" not in instruction.callee
            shares &= instruction.op != "call" or is_plain
            continue
        location = module.metadata.node(instruction.attachments.get("!dbg", ""))
        if not shares:
            call = Builder(module, block).call(_SET_FLAG, VOID, Constant(I32, len(flags)))
            call.attachments, shares = instruction.attachments, True
            flags.append([])
        if location.number("line"):
            file = _file(module, location)
            flags[-1].append(Point(file, location.number("line"), location.number("column")))


def _file(module: Module, location: Node) -> str:
    metadata = module.metadata
    return metadata.node(metadata.node(location.scope).file).text("filename") or "<unknown>"


class _Marker:
    def __init__(self, module: Module) -> None:
        self._module, self._metadata = module, module.metadata
        self._last = max((int(reference[1:]) for reference in self._metadata.nodes), default=0)
        self._known: dict[str, dict[tuple[str, int], Node]] = {}

    def mark(self, function: Function) -> None:
        self._mark_lines(function)
        self._mark_branches(function)

    def _lines(self, instruction: Instruction) -> dict[tuple[str, int], Node]:
        """The program's own lines that it lies in or was inlined through, innermost first."""
        reference = instruction.attachments.get("!dbg", "")
        if instruction.op in ("phi", "alloca"):
            return {}
        if reference not in self._known:
            found = self._known[reference] = {}
            for location in self._calls(reference):
                file, line = _file(self._module, location), location.number("line")
                if line and _is_the_programs(file):
                    found.setdefault((file, line), location)
        return self._known[reference]

    def _calls(self, reference: str) -> Iterator[Node]:
        while reference:
            yield (location := self._metadata.node(reference))
            reference = location.inlinedAt

    def _mark_lines(self, function: Function) -> None:
        def is_jump(instruction: Instruction) -> bool:
            return instruction.op == "br" and not instruction.operands

        # A jump may borrow the line of code that did not run, so it counts only by itself.
        coded = {line for i in function.instructions() if not is_jump(i) for line in self._lines(i)}
        for block in function.blocks:
            old, block.instructions, seen = block.instructions, [], set[tuple[str, int]]()
            for instruction in old:
                for line, location in self._lines(instruction).items():
                    if line not in seen and not (is_jump(instruction) and line in coded):
                        seen.add(line)
                        self._add(block, location, 0)
                block.instructions.append(instruction)

    def _mark_branches(self, function: Function) -> None:
        ways = Counter[tuple[object, ...]]()
        for block in list(function.blocks):
            end, targets = block.terminator, block.successors
            if len(targets) < 2 or not (lines := self._lines(end)):
                continue
            line, location = next(iter(lines.items()))
            if location != self._metadata.node(end.attachments["!dbg"]):
                continue  # The branch is a library's.
            for target in targets:
                ways[line, location.inlinedAt] += 1
                self._add(edge := Block(), location, ways[line, location.inlinedAt])
                Builder(self._module, edge).jump(target)
                function.blocks.append(edge)
                end.targets = [edge if each is target else each for each in end.targets]
                for phi in target.phis:  # A switch may have come this way more than once.
                    values = dict(zip(phi.targets, phi.operands, strict=True))
                    others = [each for each in phi.targets if each is not block]
                    phi.operands = [values[each] for each in (*others, block)]
                    phi.targets = [*others, edge]

    def _add(self, block: Block, location: Node, way: int) -> None:
        self._last += 1
        fields = f"line: {location.line}, column: {way}, scope: {location.scope}"
        fields += f", inlinedAt: {location.inlinedAt}" * bool(location.inlinedAt)
        self._metadata.nodes[f"!{self._last}"] = f"!DILocation({fields})"
        call = Builder(self._module, block).call(_MARK, VOID)
        call.suffix, call.attachments = "nomerge", {"!dbg": f"!{self._last}"}
