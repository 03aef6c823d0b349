"""What the host knows of a module's kernels and variables without reading its code.

These records are stored: see bundle_index.py before changing one.
"""

from __future__ import annotations

from typing import Literal, NamedTuple

Kind = Literal["scalar", "pointer", "struct", "array", "opaque"]

LAUNCH_LIST = "__anyhip_launches"


class Parameter(NamedTuple):
    """A kernel's parameter, or a field of one. Unions and the like are `opaque` bytes."""

    name: str
    spelling: str  # As C++ writes it: "const float *".
    offset: int  # In the packed arguments, or in the enclosing struct.
    size: int
    kind: Kind
    # NumPy's name, or "bfloat16", "int128" or "uint128", for the scalar itself, an array's elements
    # or what a pointer points to, where a struct of one scalar type (float4) counts as that type.
    # Empty if there is none, as for `void *`.
    dtype: str = ""
    const: bool = False  # Whether a pointer points to const.
    fields: tuple[Parameter, ...] = ()  # Of a struct, those of its bases included.


class Signature(NamedTuple):
    """A kernel. Its arguments are packed like a C struct of its parameters, on every device."""

    symbol: str  # Mangled, as the host registers it.
    name: str  # Readable and qualified: "blas::scale<float>".
    parameters: tuple[Parameter, ...]
    size: int  # Of the packed arguments: where the last one ends.
    static_shared_bytes: int = 0
    max_threads: int = 0  # From `__launch_bounds__`, or 0.
    needs_warps: bool = False  # It may count on the lanes of a warp running in step.
    dialect: Literal["hip", "cuda"] = "hip"  # Whose rules its source was written to.
    launches_kernels: bool = False  # It may write to the variable `LAUNCH_LIST`.


def kernel_number(symbol: str) -> int:
    """What stands for a kernel's address in device code."""
    from hashlib import blake2b

    return int.from_bytes(blake2b(symbol.encode(), digest_size=7).digest())


class Variable(NamedTuple):
    """A `__device__`, `__constant__` or `__managed__` variable.

    Code reaches a managed variable through a pointer, which the runtime sets after loading: there
    `symbol` is that pointer, and `initial_symbol` holds the `size` bytes to start from.
    """

    symbol: str
    name: str  # Readable and qualified.
    size: int
    alignment: int
    kind: Literal["global", "constant", "managed"]

    @property
    def initial_symbol(self) -> str:
        return self.symbol + ".managed"
