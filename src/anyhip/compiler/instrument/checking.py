"""All that `anyhip check` adds to a module, as the lowering sees it."""

from __future__ import annotations

from anyhip.compiler.instrument import async_copies
from anyhip.compiler.instrument.inspection import Inspection
from anyhip.compiler.instrument.sites import NULL, Lines, add_constant
from anyhip.compiler.instrument.touches import Descriptions, Touches
from anyhip.compiler.ir.builder import Builder, rewrite
from anyhip.compiler.ir.model import Argument, Function, Instruction, Module
from anyhip.compiler.ir.types import VOID
from anyhip.compiler.options import Options
from anyhip.compiler.targets.cpu.objects import ENTRY

SUPPORT = ("instrument/native/checked.c", "instrument/native/inspected.c")


class Checking:
    def __init__(self, options: Options, warp: int) -> None:
        self._options, self._warp = options, warp
        self._facts = b""

    def __call__(self, module: Module) -> dict[Instruction, Instruction]:
        """Returns, for each instruction whose effect may now come earlier, where that is."""
        defined = [function for function in module.functions if function.is_defined]
        lines, descriptions = Lines(module), Descriptions()
        if not self._options.inspect:
            async_copies.drop_notes(module)
            for function in defined:
                rewrite(module, function, Touches(module, function, lines, descriptions).change)
            return {}
        inspection = Inspection(module, lines, self._warp, self._options.taint)
        for function in defined:
            inspection.instrument(function, Touches(module, function, lines, descriptions).change)
        self._facts = inspection.facts()
        return inspection.first_added

    def wrap_entry(self, module: Module) -> None:
        """Make the entry take a log from its first argument, before it runs the kernel."""
        inner = module.function(ENTRY)
        inner.linkage, inner.attributes = "internal", ["noinline"]  # It has the source lines.
        module.rename(inner, "anyhip_unchecked_entry")
        facts = add_constant(module, "anyhip_kernel_facts", self._facts) if self._facts else NULL
        entry = Function(ENTRY, VOID, [Argument(each.type) for each in inner.arguments])
        build = Builder(module)
        build.call("anyhip_run_checked", VOID, *entry.arguments, inner, facts)
        build.ret()
        entry.blocks = [build.block]
        module.globals[ENTRY] = entry
