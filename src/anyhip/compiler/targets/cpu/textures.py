"""Makes loads of the calls by which native/textures.h reads a descriptor."""

from __future__ import annotations

from anyhip.compiler.ir.builder import Builder, rewrite
from anyhip.compiler.ir.model import Instruction, Module, Value
from anyhip.compiler.ir.types import PTR

_READS = ("__anyhip_descriptor_word", "__anyhip_descriptor_address")


def load_descriptors(module: Module) -> None:
    if module.globals.keys().isdisjoint(_READS):
        return
    for function in module.functions:
        if function.is_defined:
            rewrite(module, function, _load)
    for name in _READS:
        module.globals.pop(name, None)


def _load(build: Builder, call: Instruction) -> Value | None:
    if call.callee not in _READS:
        return None
    descriptor, index = call.arguments
    start = build.cast("inttoptr", descriptor, PTR)
    return build.load(call.type, build.offset(start, index, call.type))
