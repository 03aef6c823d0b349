"""Running a plan. No transform is normalised."""

from __future__ import annotations

import math

import numpy as np
import scipy.fft

from anyhip.base.commands import Copy
from anyhip.base.errors import InvalidValueError
from anyhip.libraries.call import Call
from anyhip.libraries.fft.layouts import Transform, operands
from anyhip.libraries.fft.plans import Plan
from anyhip.libraries.objects import Refusal

_FORWARD, _INVERSE = -1, 1
_LEAST_SHARED = 1 << 16  # Bytes of output, below which more threads cost more than they save.
# By whether both sides are complex and whether it goes forward: for one axis, and for several.
_FUNCTIONS = {
    (True, True): (scipy.fft.fft, scipy.fft.fftn),
    (True, False): (scipy.fft.ifft, scipy.fft.ifftn),
    (False, True): (scipy.fft.rfft, scipy.fft.rfftn),
    (False, False): (scipy.fft.irfft, scipy.fft.irfftn),
}

_SLAB, _LEAST_SLAB = 512 << 10, 16  # Each core's, in bytes and in members, which fill vectors.


def execute(call: Call) -> None:
    plan: Plan = call.values["handle"]
    if plan.devices:
        raise Refusal("plan", "a plan over several devices runs on descriptors")
    if plan.callbacks is None:
        prepare(call).run(call)
    else:
        plan.callbacks.execute(call)


def prepare(call: Call) -> Execution:
    values = call.values
    plan: Plan = values["handle"]
    request = call.entry, values["input"], values["output"], values.get("direction")
    execution = plan.latest
    if execution is None or execution.request != request:
        execution = plan.latest = Execution(call, request)
    return execution


class Execution:
    """A plan, checked for one input, output and direction."""

    def __init__(self, call: Call, request: tuple[object, ...]) -> None:
        transform = call.handle.made()
        if not call.entry.function.key.endswith(("Exec", "ExecDescriptor", transform.kind)):
            raise Refusal("INVALID_TYPE", f"the plan is for {transform.kind}")
        self.request = request
        key = call.entry.function.key
        self._nvidia_key = f"Exec{transform.kind}" if "Descriptor" in key else key
        source, target = self._source, self._target = operands(transform, call.input, call.output)
        if source.address % source.itemsize or target.address % target.itemsize:
            raise InvalidValueError("the input or the output is not aligned to its elements")
        lengths, is_complex = transform.lengths, source.element == target.element
        forward = _is_forward(transform, call.values.get("direction"))
        self._function = _FUNCTIONS[is_complex, forward][len(lengths) > 1]
        is_large = target.size >= _LEAST_SHARED
        cores = call.target().device.properties.multiprocessors if is_large else 1
        # Only the real side's length cannot be told from the input.
        shape = None if is_complex or forward else lengths if len(lengths) > 1 else lengths[0]
        axes = range(1, len(lengths) + 1) if len(lengths) > 1 else 1
        norm = "backward" if forward else "forward"  # It names the direction that is scaled.
        # SciPy writes into memory of ours only when it works in place. So a CPU device first
        # copies a large, dense input to the output, which all its cores then share.
        is_alike = is_complex and source.strides == target.strides
        is_dense = source.size == math.prod(source.shape) * source.itemsize
        is_placed = is_alike and source.address == target.address
        self._copies_ahead = is_alike and is_dense and is_large and not is_placed
        self._in_place = is_placed or self._copies_ahead
        self._options = shape, axes, norm, self._in_place, cores
        # Any other result is copied, and so is made in slabs that are still in the cache then.
        self._slab = transform.batch
        if not self._in_place and (
            source.address != target.address
            or source.strides[0] * source.itemsize == target.strides[0] * target.itemsize
        ):
            member = math.prod(target.shape[1:]) * target.itemsize
            self._slab = cores * max(_SLAB // member, _LEAST_SLAB)

    def run(self, call: Call) -> None:
        source, target = call.operand(self._source), call.operand(self._target)
        if call.nvidia() is not None:
            call.values["nvidia_key"] = self._nvidia_key
        elif self._copies_ahead:
            call.target().submit(Copy(target.address, source.address, source.size))
        call.run(self.work, wait=False, may_warn=False)

    def work(self) -> None:
        results = self._target.array()
        if self._in_place:
            found = self._function(results, *self._options)
            if not np.may_share_memory(found, results):
                results[...] = found
        elif self._slab >= len(results):
            results[...] = self._function(self._source.array(), *self._options)
        else:
            for start in range(0, len(results), self._slab):
                slab = slice(start, start + self._slab)
                results[slab] = self._function(self._source.array()[slab], *self._options)


def _is_forward(transform: Transform, direction: int | None) -> bool:
    if transform.input.element != transform.output.element:
        return transform.input.element.kind == "f"
    if direction not in (_FORWARD, _INVERSE):
        raise InvalidValueError(f"the direction is {direction}, which is neither -1 nor 1")
    return direction == _FORWARD
