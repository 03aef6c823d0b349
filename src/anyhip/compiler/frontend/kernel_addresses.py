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


def number_kernels(module: Module) -> Module:
    kernels = {function.name for function in module.functions if function.is_kernel}
    named = {other.name for item in module.globals.values() for other, _ in module.mentions(item)}
    for name in kernels - named:
        if name.startswith(_OURS):  # Clang keeps every kernel that it has instantiated.
            del module.globals[name]
    if kernels.isdisjoint(named):
        return module

    def numbered(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        return f"inttoptr (i64 {kernel_number(name)} to ptr)" if name in kernels else match[0]

    return parse(_ADDRESS.sub(numbered, to_text(module)))
