"""Running a plan. No transform is normalised."""

from __future__ import annotations

import scipy.fft

from anyhip.base.errors import InvalidValueError
from anyhip.libraries.call import Call
from anyhip.libraries.fft.layouts import Transform, operands
from anyhip.libraries.fft.placement import call_into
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
        is_alike = is_complex and source.strides == target.strides
        in_place = is_alike and source.address == target.address
        self._options = shape, axes, norm, in_place, cores
        is_apart = not -target.size < target.address - source.address < source.size
        self._saves_copy = is_large and is_apart

    def run(self, call: Call) -> None:
        call.operand(self._source)
        call.operand(self._target)
        call.values["nvidia_key"] = self._nvidia_key
        call.run(self.work, wait=False, may_warn=False)

    def work(self) -> None:
        source, target = self._source.array(), self._target.array()
        if self._saves_copy and target.flags.c_contiguous:
            found = call_into(target, self._function, source, *self._options)
        else:
            found = self._function(source, *self._options)
        # NumPy copies nothing if the result already lies there.
        target[...] = found


def _is_forward(transform: Transform, direction: int | None) -> bool:
    if transform.input.element != transform.output.element:
        return transform.input.element.kind == "f"
    if direction not in (_FORWARD, _INVERSE):
        raise InvalidValueError(f"the direction is {direction}, which is neither -1 nor 1")
    return direction == _FORWARD
