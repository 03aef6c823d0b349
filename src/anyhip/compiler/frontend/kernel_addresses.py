"""Makes a kernel's address, in device code, the number by which the host knows it.

Such an address serves only to launch the kernel, which the host does: see nested_launches.py.
"""

from __future__ import annotations

import re

from anyhip.compiler.ir.model import Module
from anyhip.compiler.ir.parser import parse
from anyhip.compiler.ir.printer import to_text
from anyhip.compiler.signature import kernel_number

_OURS = "_ZN6anyhip9set_bytes"  # Of <anyhip/device_runtime.h>.
_ADDRESS = re.compile(r'(?m)^!.*|@(?:"([^"]+)"|([-\w.$]+))(?![-\w.$(])')


def drop_unused_helpers(module: Module) -> None:
    """Clang keeps every kernel that it has instantiated, and so those of our own headers."""
    ours = {name for name in module.globals if name.startswith(_OURS)}
    for name in ours and ours - _named(module):
        del module.globals[name]


def _named(module: Module) -> set[str]:
    return {other.name for item in module.globals.values() for other, _ in module.mentions(item)}


def number_kernels(module: Module) -> Module:
    """The module itself if nothing changes. Only the link knows another file's kernels."""
    kernels = {function.name for function in module.functions if function.is_kernel}
    if kernels.isdisjoint(_named(module)):
        return module

    def numbered(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        return f"inttoptr (i64 {kernel_number(name)} to ptr)" if name in kernels else match[0]

    return parse(_ADDRESS.sub(numbered, to_text(module)))
