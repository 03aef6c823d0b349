"""Plans: the size and layout of a batch of transforms."""

from __future__ import annotations

import ctypes
from typing import TYPE_CHECKING, NamedTuple

from anyhip.base.errors import InvalidValueError, NotSupportedError
from anyhip.capi.bridge import raw
from anyhip.libraries import element_types as types
from anyhip.libraries.call import Call
from anyhip.libraries.element_types import Type
from anyhip.libraries.objects import Context, Refusal
from anyhip.libraries.operands import Operand

if TYPE_CHECKING:
    from anyhip.libraries.nvidia import Nvidia, Twin

_VERSION = 11401  # As CUDA's header has it.
_ELEMENTS: dict[str, Type] = {
    "R": types.SINGLE,
    "C": types.COMPLEX,
    "D": types.DOUBLE,
    "Z": types.DOUBLE_COMPLEX,
}


class Side(NamedTuple):
    """The input or the output. With no `storage` it is dense, and the rest does not count."""

    element: Type
    storage: list[int] | None  # The size of the array that holds each member, outermost first.
    stride: int
    distance: int  # From member to member.


class Transform(NamedTuple):
    kind: str  # Such as "R2C".
    lengths: list[int]
    batch: int
    input: Side
    output: Side


class Plan(Context):
    """On a GPU the twin has a work area of its own, so a plan asks the program for none."""

    kind = "plan"
    transform: Transform | None = None
    places: tuple[int, ...] = ()  # The addresses of the latest input and output, and those.
    operands: tuple[Operand, Operand]

    def make_twin(self, nvidia: Nvidia) -> Twin:
        assert self.transform is not None
        kind, lengths, batch, *sides = self.transform
        layout = [each for side in sides for each in (_array(side.storage), *side[2:])]
        twin, size = nvidia.create("Create", "Destroy"), ctypes.byref(ctypes.c_size_t())
        nvidia.call(
            "MakePlanMany64", twin, len(lengths), _array(lengths), *layout, kind, batch, size
        )
        return twin


def _array(values: list[int] | None) -> object:
    return None if values is None else (ctypes.c_int64 * len(values))(*values)


def _transform(call: Call) -> Transform:
    values = call.values
    kind = values.get("type") or _kind_of(call.input, call.output)
    source, target = _ELEMENTS[kind[0]], _ELEMENTS[kind[2]]
    sides = Side(source, None, 1, 0), Side(target, None, 1, 0)
    if "rank" not in values:
        lengths = [values[name] for name in ("nx", "ny", "nz") if name in values]
    else:
        if not 1 <= call.rank <= 3:
            raise Refusal("INVALID_SIZE", f"a transform has 1 to 3 dimensions, not {call.rank}")
        code = call.entry.code_of(call.entry.parameters["n"].type)
        lengths = raw.numbers(call.n, call.rank, code)
        if call.inembed and call.onembed:
            sides = (
                Side(source, raw.numbers(call.inembed, call.rank, code), call.istride, call.idist),
                Side(target, raw.numbers(call.onembed, call.rank, code), call.ostride, call.odist),
            )
            if min(call.istride, call.ostride) < 1 or min(call.idist, call.odist) < 0:
                raise InvalidValueError("a stride is not positive, or a distance is negative")
    if min(*lengths, values.get("batch", 1)) < 1:
        raise Refusal("INVALID_SIZE", "the lengths and the batch must be positive")
    return Transform(kind, lengths, values.get("batch", 1), *sides)


def _kind_of(source: Type, target: Type) -> str:
    for kind in "R2C", "C2R", "C2C", "D2Z", "Z2D", "Z2Z":
        if (_ELEMENTS[kind[0]], _ELEMENTS[kind[2]]) == (source, target):
            return kind
    raise NotSupportedError(f"there is no transform from {source} to {target}")


def Create(call: Call) -> None:
    call.store("handle", Plan())


def new_plan(call: Call) -> None:
    plan = Plan()
    plan.transform = _transform(call)
    call.store("handle", plan)


def make_plan(call: Call) -> None:
    transform = _transform(call)
    if call.size:
        call.store("size", 0)
    call.handle.transform, call.handle.places = transform, ()
    call.handle.twins.clear()


def estimate(call: Call) -> None:
    _transform(call)
    call.store("size", 0)


def GetSize(call: Call) -> None:
    call.store("size", 0)


def ignore_work_area(call: Call) -> None:
    """See `Plan`."""


def GetVersion(call: Call) -> None:
    call.store("version", _VERSION)
