"""Running a plan. No transform is normalised."""

from __future__ import annotations

import math

import numpy as np
import scipy.fft

from anyhip.base.commands import Copy
from anyhip.base.errors import InvalidValueError
from anyhip.libraries.call import Call
from anyhip.libraries.fft.plans import Plan, Side, Transform
from anyhip.libraries.objects import Refusal
from anyhip.libraries.operands import Operand

_FORWARD, _INVERSE = -1, 1
_LEAST_SHARED = 1 << 16  # Bytes of output, below which more threads cost more than they save.
# By whether both sides are complex and whether it goes forward: for one axis, and for several.
_FUNCTIONS = {
    (True, True): (scipy.fft.fft, scipy.fft.fftn),
    (True, False): (scipy.fft.ifft, scipy.fft.ifftn),
    (False, True): (scipy.fft.rfft, scipy.fft.rfftn),
    (False, False): (scipy.fft.irfft, scipy.fft.irfftn),
}


def execute(call: Call) -> None:
    plan: Plan = call.values["handle"]
    transform = plan.transform
    if transform is None:
        raise Refusal("plan", "the plan has not been made")
    if call.entry.function.key not in ("XtExec", f"Exec{transform.kind}"):
        raise Refusal("INVALID_TYPE", f"the plan is for {transform.kind}")
    places = call.values["input"], call.values["output"]
    if places != plan.places:  # Programs mostly run a plan on the same arrays again.
        source = _operand("input", places, transform, transform.input)
        plan.operands = source, _operand("output", places, transform, transform.output)
        plan.places = places
    source, target = call.operand(plan.operands[0]), call.operand(plan.operands[1])
    if source.element != target.element:
        forward = source.element.kind == "f"
    elif call.values["direction"] in (_FORWARD, _INVERSE):
        forward = call.values["direction"] == _FORWARD
    else:
        raise InvalidValueError(f"the direction is {call.direction}, which is neither -1 nor 1")
    lengths, is_complex = transform.lengths, source.element == target.element
    function = _FUNCTIONS[is_complex, forward][len(lengths) > 1]
    extent = (lengths, range(1, len(lengths) + 1)) if len(lengths) > 1 else (lengths[0], 1)
    norm = "backward" if forward else "forward"  # It names the direction that is scaled.
    cores = call.target().device.properties.multiprocessors if target.size >= _LEAST_SHARED else 1
    # SciPy writes into memory of ours only when it works in place.
    is_placed = source.address == target.address and source.strides == target.strides
    if is_complex and not is_placed and cores > 1 and _copied_ahead(call, source, target):
        is_placed = True

    def work() -> None:
        results = target.array()
        if is_complex and not is_placed:
            results[...] = source.array()
        found = function(
            results if is_complex else source.array(), *extent, norm, is_complex, cores
        )
        if not np.may_share_memory(found, results):
            results[...] = found

    call.run(work)


def _copied_ahead(call: Call, source: Operand, target: Operand) -> bool:
    """Have a CPU device copy a dense input, which all its cores then share."""
    is_dense = source.size == target.size == math.prod(source.shape) * source.itemsize
    if not is_dense or source.strides != target.strides or call.nvidia() is not None:
        return False
    call.target().submit(Copy(target.address, source.address, source.size))
    return True


def _operand(name: str, places: tuple[int, int], transform: Transform, side: Side) -> Operand:
    """A real transform's complex side has half of the last axis. In place, the real is padded."""
    writes = name == "output"
    address, (*outer, last) = places[writes], transform.lengths
    is_real = transform.input.element != transform.output.element
    half = last // 2 + 1
    shape = [*outer, half if is_real and side.element.kind == "c" else last]
    padded = side.element.kind == "f" and places[0] == places[1]
    strides = [side.stride]
    for length in reversed(side.storage or [*outer, 2 * half if padded else shape[-1]]):
        strides.insert(0, strides[0] * length)
    if side.storage:
        strides[0] = side.distance
    if address % side.element.itemsize:
        raise InvalidValueError(f"the {name} is not aligned to its elements")
    return Operand(name, address, side.element, (transform.batch, *shape), tuple(strides), writes)
