"""The source of `libcuda.so.1`, which has NVIDIA's symbols for the driver's calls."""

import re
from collections.abc import Iterator

from .headers import NOTICE
from .table import Table

# These versions gave calls a suffix and left their parameters alone.
_ONLY_RENAMING = 4000, 6050, 11000, 11070
_PROLOGUE = f"""// {NOTICE}
#define DEFINE(name, code) \\
  __asm__(".text\\n.globl " #name "\\n.type " #name ", @function\\n" #name ":\\n" code);
#define JUMP(name, target) DEFINE(name, "jmp " #target "@PLT")
#define NOT_SUPPORTED(name) DEFINE(name, "mov $801, %eax\\nret")

// It has the address of the cuInit that follows, which tells this library from a real driver.
DEFINE(anyhip_own_cuInit, "")
JUMP(cuInit, anyhip_cuInit)
// Its first form lacks the fifth parameter.
DEFINE(cuGetProcAddress, "xor %r8d, %r8d\\njmp anyhip_cuGetProcAddress@PLT")
NOT_SUPPORTED(cuGraphInstantiate)
NOT_SUPPORTED(cuGraphInstantiate_v2)"""


def _symbols(table: Table) -> Iterator[tuple[str, str]]:
    """Each with what answers it, or with nothing if it is an old form with other parameters."""
    for call in (call for call in table.calls.values() if call.api == "cuda"):
        names = [alias for alias in call.aliases if re.search(r"_v\d$", alias)]
        if not names or call.introduced in _ONLY_RENAMING:
            names.append(call.name)
        else:
            older = [f"{call.name}_v{number}" for number in range(2, int(names[0][-1]))]
            yield from ((name, "") for name in (call.name, *older))
        for name in names:
            yield name, call.symbol
            for suffix in ("_ptds", "_ptsz") * call.has_default_stream:
                yield name + suffix, f"{call.symbol}_spt"


def source(table: Table) -> str:
    lines = [
        f"JUMP({name}, {target})" if target else f"NOT_SUPPORTED({name})"
        for name, target in _symbols(table)
        if f"({name}," not in _PROLOGUE
    ]
    return "\n".join([_PROLOGUE, *lines, ""])
