"""Running a plan. No transform is normalised."""

from __future__ import annotations

import numpy as np
import scipy.fft

from anyhip.base.errors import InvalidValueError
from anyhip.libraries.call import Call
from anyhip.libraries.fft.plans import Side, Transform
from anyhip.libraries.objects import Refusal
from anyhip.libraries.operands import Operand

_FORWARD, _INVERSE = -1, 1
_LEAST_SHARED = 1 << 16  # Bytes of output, below which more threads cost more than they save.


def execute(call: Call) -> None:
    transform: Transform | None = call.handle.transform
    if transform is None:
        raise Refusal("plan", "the plan has not been made")
    if call.entry.function.key not in ("XtExec", f"Exec{transform.kind}"):
        raise Refusal("INVALID_TYPE", f"the plan is for {transform.kind}")
    source = _operand(call, "input", transform, transform.input)
    target = _operand(call, "output", transform, transform.output)
    if source.element.kind != target.element.kind:
        function = scipy.fft.rfftn if source.element.kind == "f" else scipy.fft.irfftn
        forward = source.element.kind == "f"
    elif call.direction in (_FORWARD, _INVERSE):
        forward = call.direction == _FORWARD
        function = scipy.fft.fftn if forward else scipy.fft.ifftn
    else:
        raise InvalidValueError(f"the direction is {call.direction}, which is neither -1 nor 1")
    lengths, axes = transform.lengths, range(1, len(transform.lengths) + 1)
    norm = "backward" if forward else "forward"  # It names the direction that is scaled.
    cores = call.target().device.properties.multiprocessors if target.size >= _LEAST_SHARED else 1

    def work() -> None:
        values, results = source.array(), target.array()
        if in_place := values.dtype == results.dtype:
            if source.address != target.address or source.strides != target.strides:
                np.copyto(results, values)
            values = results
        found = function(values, lengths, axes, norm, in_place, cores)
        if not np.may_share_memory(found, results):
            np.copyto(results, found)

    call.run(work)


def _operand(call: Call, name: str, transform: Transform, side: Side) -> Operand:
    """A real transform's complex side has half of the last axis. In place, the real is padded."""
    address, (*outer, last) = call.values[name], transform.lengths
    is_real = transform.input.element != transform.output.element
    half = last // 2 + 1
    shape = [*outer, half if is_real and side.element.kind == "c" else last]
    padded = side.element.kind == "f" and call.input == call.output
    strides = [side.stride]
    for length in reversed(side.storage or [*outer, 2 * half if padded else shape[-1]]):
        strides.insert(0, strides[0] * length)
    if side.storage:
        strides[0] = side.distance
    if address % side.element.itemsize:
        raise InvalidValueError(f"the {name} is not aligned to its elements")
    writes = name == "output"
    return call.operand(
        Operand(name, address, side.element, (transform.batch, *shape), tuple(strides), writes)
    )
