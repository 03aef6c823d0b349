"""The descriptors of cuBLASLt and hipBLASLt. Each is a set of attributes, with CUDA's numbers."""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING

from anyhip.base.errors import InvalidValueError
from anyhip.capi.bridge import raw
from anyhip.libraries.call import Call
from anyhip.libraries.element_types import CODES
from anyhip.libraries.generator.table import read
from anyhip.libraries.objects import LIVE, Object

if TYPE_CHECKING:
    from anyhip.libraries.nvidia import Nvidia, Twin

_CUDA = read("blas", "cuda").enums
OPERATIONS = list(_CUDA["cublasOperation_t"])
COMPUTE_TYPES = {value: name for name, value in _CUDA["cublasComputeType_t"].items()}
_DEFAULTS = {"BATCH_COUNT": 1, "EPILOGUE": 1, "BIAS_DATA_TYPE": -1, "EPILOGUE_AUX_DATA_TYPE": -1}
_WIDE = "POINTER", "STRIDE", "LD", "ROWS", "COLS", "OFFSET", "WORKSPACE_BYTES", "IMPL_MASK"


def _format(name: str) -> struct.Struct:
    return struct.Struct("q" if name.endswith(_WIDE) else "b" if name == "FAST_ACCUM" else "i")


class Descriptor(Object):
    def __init__(self, kind: str, stem: str, prefix: str, **attributes: int) -> None:
        """`stem` begins the names of its calls. It is created from `attributes`, in their order."""
        super().__init__()
        self.kind, self._stem, self.prefix = kind, stem, prefix
        self._created_from = tuple(attributes)
        self.attributes = attributes

    def __getitem__(self, name: str) -> int:
        return self.attributes.get(name, _DEFAULTS.get(name, 0))

    def make_twin(self, nvidia: Nvidia) -> Twin:
        arguments = [self[name] for name in self._created_from]
        twin = nvidia.create(f"{self._stem}Create", f"{self._stem}Destroy", *arguments)
        for name, value in self.attributes.items():
            if name not in self._created_from:
                data = _format(name).pack(value)
                nvidia.call(f"{self._stem}SetAttribute", twin, self.prefix + name, data, len(data))
        return twin


def _publish(call: Call, descriptor: Descriptor) -> None:
    """One that is made in the caller's memory goes by that address."""
    if "place" not in call.values:
        call.store("descriptor", descriptor)
    elif not call.place:
        raise InvalidValueError("the descriptor is null")
    else:
        descriptor.number, LIVE[call.place] = call.place, descriptor


def new_layout(call: Call) -> None:
    fields = {"TYPE": CODES[call.type], "ROWS": call.rows, "COLS": call.columns, "LD": call.ld}
    _publish(call, Descriptor("layout", "MatrixLayout", "MATRIX_LAYOUT_", **fields))


def new_product(call: Call) -> None:
    compute = _CUDA["cublasComputeType_t"][call.compute]
    fields = {"COMPUTE_TYPE": compute, "SCALE_TYPE": CODES[call.scale]}
    _publish(call, Descriptor("product", "MatmulDesc", "MATMUL_DESC_", **fields))


def new_preference(call: Call) -> None:
    _publish(call, Descriptor("preference", "MatmulPreference", "MATMUL_PREF_"))


def _attribute(call: Call) -> tuple[str, struct.Struct, int]:
    """Its name, its format, and what the vendor's numbers add to CUDA's."""
    name = call.name.removeprefix(call.descriptor.prefix)
    library = call.entry.library
    operations = library.enums[
        "cublasOperation_t" if library.vendor == "cuda" else "hipblasOperation_t"
    ]
    return name, _format(name), operations["OP_N"] if name.startswith("TRANS") else 0


def set_attribute(call: Call) -> None:
    name, layout, offset = _attribute(call)
    if call.size != layout.size:
        raise InvalidValueError(f"{name} has {layout.size} bytes, not {call.size}")
    value = layout.unpack(raw.read(call.value, layout.size))[0] - offset
    if call.descriptor.attributes.get(name) != value:
        call.descriptor.attributes[name] = value
        call.descriptor.twins.clear()


def get_attribute(call: Call) -> None:
    name, layout, offset = _attribute(call)
    if call.size:
        if call.size != layout.size:
            raise InvalidValueError(f"{name} has {layout.size} bytes, not {call.size}")
        raw.write(call.value, layout.pack(call.descriptor[name] + offset))
    if call.written or not call.size:
        call.store("written", layout.size)
