"""The calls that make random values."""

from __future__ import annotations

import math
import struct

import numpy as np

from anyhip.api.buffers import Buffer
from anyhip.api.pools import array_buffer
from anyhip.base.errors import InvalidValueError
from anyhip.capi.bridge import raw
from anyhip.libraries.call import Call
from anyhip.libraries.element_types import Array
from anyhip.libraries.objects import Refusal
from anyhip.libraries.operands import HostOperand, Operand
from anyhip.libraries.rand import kernels, sobol
from anyhip.libraries.rand.generators import PHILOX, Generator
from anyhip.libraries.rand.kernels import Job
from anyhip.libraries.staging import copy_now, private_stream
from anyhip.runtime.stream import Stream

_STATE_SIZE = 48  # Of XORWOW and MRG32k3a.
_MOST_CUDA_MEAN = 400_000
_ELEMENTS = {
    "unsigned char": "u1",
    "unsigned short": "u2",
    "unsigned": "u4",
    "unsigned long long": "u8",
    "float": "f4",
    "double": "f8",
}


def integers(call: Call) -> None:
    is_wide = call.handle.engine.bits == 64
    if is_wide != (call.entry.function.key == "GenerateLongLong"):
        raise Refusal("STATUS_TYPE_ERROR", f"the generator's integers have {32 << is_wide} bits")
    _generate(call, "Integers")


def uniform(call: Call) -> None:
    _generate(call, "Uniform")


def normal(call: Call) -> None:
    _generate(call, "Normal", width=2)


def log_normal(call: Call) -> None:
    _generate(call, "LogNormal", width=2)


def poisson(call: Call) -> None:
    _check_mean(call)
    _generate(call, "Poisson")


def CreatePoissonDistribution(call: Call) -> None:
    """The handle is the bits of the mean."""
    _check_mean(call)
    raw.write(call.distribution, struct.pack("d", call.mean))


def DestroyDistribution(call: Call) -> None:
    if not call.distribution:
        raise Refusal("generator", "the distribution is null")


def GenerateSeeds(call: Call) -> None:
    with call.handle.lock:
        _prepare(call.handle, call.target())


def _check_mean(call: Call) -> None:
    most = _MOST_CUDA_MEAN if call.entry.library.vendor == "cuda" else math.inf
    if not 0 < call.mean <= most:
        raise InvalidValueError(f"the mean is {call.mean}, and must be above 0 and at most {most}")


def _generate(call: Call, distribution: str, width: int = 1) -> None:
    """A pseudorandom generator's draw gives `width` values."""
    generator: Generator = call.handle
    engine, count, c_type = generator.engine, call.count, call.entry.parameters["output"].type
    multiple = generator.lanes if engine.bits else 1
    if engine.lanes and engine != PHILOX and call.entry.library.vendor == "cuda":
        multiple = width
    if count % multiple:
        raise Refusal("STATUS_LENGTH_NOT_MULTIPLE", f"{count} is no multiple of {multiple}")
    element = np.dtype(_ELEMENTS[c_type])
    kind = HostOperand if generator.is_for_host else Operand
    output = call.operand(kind("output", call.output, element, (1, count), (0, 1), True))
    if not count:
        return
    name = f"random_values<{distribution}, {c_type}>"
    mean, deviation = call.values.get("mean", 0), call.values.get("deviation", 0)
    job = Job(call.output, count, mean=mean, deviation=deviation)
    with generator.lock:
        if not generator.is_for_host:
            return _launch(generator, call.target(), name, job, width)
        with private_stream(call.target()) as stream:
            results = array_buffer(output.size, stream)
            job = job._replace(output=results.address)
            _launch(generator, stream, name, job, width)
            copy_now(call.output, results.address, output.size, stream)


def _launch(generator: Generator, stream: Stream, name: str, job: Job, width: int) -> None:
    engine, lanes, position = generator.engine, generator.lanes, generator.position
    kernel = kernels.find(engine.name, name)
    _prepare(generator, stream)
    assert generator.memory is not None
    uses, rows = [generator.memory], 1
    if engine.bits:
        draws = threads = job.values // lanes
        rows = lanes
    elif engine == PHILOX:
        draws, threads = job.values, min(job.values // 4 + 2, lanes)
    else:
        draws = -(-job.values // width)
        threads = min(draws, lanes)
    job = job._replace(position=position, seed=generator.seed, lanes=lanes)
    job = job._replace(memory=uses[0].address, is_captured=stream.capture is not None)
    if generator.counter is not None:
        position, moved = generator.counter
        uses.append(moved)
        job = job._replace(position=position, moved=moved.address)
    kernels.launch(kernel, stream, job, uses, threads, rows)
    if generator.counter is not None:
        advance = kernels.find(engine.name, "random_position<>")
        kernels.launch(advance, stream, job._replace(values=draws), uses, 1)
    generator.position = (generator.position + draws) % 2**64


def _prepare(generator: Generator, stream: Stream) -> None:
    """Make the memory that the generator lacks. It is then ready for any stream."""
    engine, lanes = generator.engine, generator.lanes
    if generator.memory is None and engine.lanes:
        with private_stream(stream) as private:
            states = array_buffer(lanes * (8 if engine == PHILOX else _STATE_SIZE), private)
            job = Job(0, 0, generator.position, 0, states.address, generator.seed, lanes=lanes)
            kernel = kernels.find(engine.name, "random_states<Engine>")
            kernels.launch(kernel, private, job, [states], lanes)
        generator.memory = states
    elif generator.memory is None and engine.bits:
        directions = sobol.directions(engine.bits, engine.is_scrambled)[:lanes]
        constants = sobol.constants(engine.bits)[:lanes] * engine.is_scrambled
        generator.memory = _upload(np.column_stack([directions, constants]), stream)
    if generator.counter is None and engine.bits and stream.capture is not None:
        generator.counter = generator.position, _upload(np.zeros(1, "u8"), stream)


def _upload(values: Array, stream: Stream) -> Buffer:
    with private_stream(stream) as private:
        buffer = array_buffer(values.nbytes, private)
        copy_now(buffer.address, values.ctypes.data, values.nbytes, private)
    return buffer
