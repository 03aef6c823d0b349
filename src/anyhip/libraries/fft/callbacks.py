"""Device functions through which a transform loads its input and stores its output.

A kernel of the program's own, from anyhip/fft_callbacks.h, loads the input into the plan's memory.
The transform runs there, and the same kernel stores the result.
"""

from __future__ import annotations

import math
from struct import Struct
from typing import NamedTuple

from anyhip.api.pools import array_buffer
from anyhip.base.commands import make_shape
from anyhip.base.errors import InvalidValueError, NotSupportedError
from anyhip.capi import binaries
from anyhip.capi.bridge import raw
from anyhip.libraries import element_types as types
from anyhip.libraries.call import Call
from anyhip.libraries.fft import transforms
from anyhip.libraries.fft.layouts import operands
from anyhip.libraries.fft.plans import Plan
from anyhip.libraries.objects import Refusal
from anyhip.libraries.operands import Operand
from anyhip.libraries.staging import private_stream
from anyhip.runtime.kernel import Kernel
from anyhip.space.addresses import round_up

_BLOCK, _MOST_BLOCKS = 128, 1 << 16
_MOST_SHARED = 16 << 10
_JOB = Struct("13Q")
# The types of callbacks are numbered in this order, the loads first and then the stores.
_ELEMENTS = types.COMPLEX, types.DOUBLE_COMPLEX, types.SINGLE, types.DOUBLE


class Routine(NamedTuple):
    kernel: Kernel
    address: int
    argument: int
    shared: int = 0  # Bytes of shared memory.


class Callbacks:
    def __init__(self, call: Call) -> None:
        self.routines: dict[bool, Routine] = {}  # By whether it stores.
        transform = call.handle.made()
        sizes = [each.size for each in operands(transform, 0, 0)]  # In place they are largest.
        self._output_offset = round_up(sizes[0], 256)
        with private_stream(call.target()) as stream:
            self._memory = array_buffer(self._output_offset + sizes[1], stream)

    def execute(self, call: Call) -> None:
        source, target = operands(call.handle.made(), call.input, call.output)
        for operand in source, target:
            if operand.writes not in self.routines:  # A callback may read or write anything.
                operand.check()
        start = self._memory.address
        end = start if call.input == call.output else start + self._output_offset
        inner = Call(call.entry, call.values | {"input": start, "output": end})
        execution = transforms.prepare(inner)
        self._launch(call, source, start)
        execution.run(inner)
        self._launch(call, target, end)

    def _launch(self, call: Call, operand: Operand, values: int) -> None:
        copying = Routine(next(iter(self.routines.values())).kernel, 0, 0)
        routine, stream = self.routines.get(operand.writes, copying), call.target()
        unused = 4 - len(operand.shape)
        job = _JOB.pack(
            *(operand.address, values, routine.address, routine.argument),
            _ELEMENTS.index(operand.element) + len(_ELEMENTS) * operand.writes,
            *[1] * unused + [*operand.shape],
            *[0] * unused + [*operand.strides],
        )
        blocks = min(-(-math.prod(operand.shape) // _BLOCK), _MOST_BLOCKS)
        shape = make_shape(blocks, 1, 1, _BLOCK, 1, 1, routine.shared, False)
        stream.submit(routine.kernel.launch(stream.device, shape, job, [self._memory.resource]))


def _stores(call: Call) -> bool:
    """Whether the call's type of callback is a store. It must suit the plan."""
    if not 0 <= call.type < 2 * len(_ELEMENTS):
        raise Refusal("INVALID_TYPE", f"{call.type} is no type of callback")
    stores, index = divmod(call.type, len(_ELEMENTS))
    transform = call.handle.made()
    element = (transform.output if stores else transform.input).element
    if element != _ELEMENTS[index]:
        raise Refusal("INVALID_TYPE", f"the callback is for {_ELEMENTS[index]}, not {element}")
    return bool(stores)


def set_callback(call: Call) -> None:
    plan: Plan = call.handle
    stores = _stores(call)
    if not call.kernel:
        raise NotSupportedError("a callback must be set in a file that has a device side")
    if plan.devices:
        raise NotSupportedError("a plan over several devices takes no callbacks")
    address = raw.numbers(call.routines, 1)[0] if call.routines else 0
    if not address:
        raise InvalidValueError("the callback is null")
    argument = raw.numbers(call.arguments, 1)[0] if call.arguments else 0
    routine = Routine(binaries.kernel(call.kernel), address, argument)
    plan.callbacks = plan.callbacks or Callbacks(call)
    plan.callbacks.routines[stores] = routine


def XtClearCallback(call: Call) -> None:
    plan: Plan = call.handle
    stores = _stores(call)
    if plan.callbacks is not None:
        plan.callbacks.routines.pop(stores, None)
        if not plan.callbacks.routines:
            plan.callbacks = None


def XtSetCallbackSharedSize(call: Call) -> None:
    plan: Plan = call.handle
    stores = _stores(call)
    if plan.callbacks is None or stores not in plan.callbacks.routines:
        raise Refusal("plan", "the plan has no such callback")
    if call.size > _MOST_SHARED:
        raise Refusal("memory", f"a callback has at most {_MOST_SHARED} bytes of shared memory")
    plan.callbacks.routines[stores] = plan.callbacks.routines[stores]._replace(shared=call.size)
