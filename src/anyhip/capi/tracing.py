"""Tracers in Python (TRACE-4). C has the same in <hip/hip_api_trace.h>."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache, partial

from anyhip.base.errors import Status
from anyhip.base.settings import Topic, settings
from anyhip.capi.bridge import calls, errors, raw
from anyhip.capi.signatures import SIGNATURES, TABLES

Slot = Callable[..., int]


class Table:
    """A dispatch table. Each slot `<call>_fn` is a function that may be read and replaced.

    Arguments and results are integers as C passes them; a struct is passed as its address.
    """

    def __init__(self, version: tuple[int, int], numbers: Iterable[int]) -> None:
        self.major_version: int
        self.step_version: int
        self.slots: dict[str, int]
        slots = {f"{SIGNATURES[number][0]}_fn": number for number in numbers}
        vars(self).update(major_version=version[0], step_version=version[1], slots=slots)

    def __getattr__(self, name: str) -> Slot:
        return calls.slot(self._number(name))

    def __setattr__(self, name: str, function: Slot) -> None:
        if not callable(function):
            raise TypeError(f"{name} takes a function, not {function!r}")
        calls.set_slot(self._number(name), function)

    def _number(self, name: str) -> int:
        if name not in self.slots:
            raise AttributeError(f"the table has no slot {name}")
        return self.slots[name]


def register(tracer: Callable[[Table, Table], object]) -> None:
    """Call `tracer(runtime_table, compiler_table)` now. Its wrappers see all later calls.

    The first table has CUDA's calls too.
    """
    (version, runtime), (compiler_version, compiler), (_, cuda) = TABLES
    both = [*range(*runtime), *range(*cuda)]
    tracer(Table(version, both), Table(compiler_version, range(*compiler)))


def print_calls(runtime: Table, compiler: Table) -> None:
    """The tracer of `HIP_TRACE_API` (DBG-9)."""
    for name, number in runtime.slots.items():
        setattr(runtime, name, partial(_printed, number, getattr(runtime, name)))


def _printed(number: int, inner: Slot, *arguments: int) -> int:
    name, _, _, result_type, parameters, _ = SIGNATURES[number]
    pairs = zip(parameters, arguments, strict=False)
    shown = ", ".join(f"{p[0]}={_shown('Q' if 'out' in p[3] else p[1], a)}" for p, a in pairs)
    errors.take_reason()
    result = inner(*arguments)
    if result_type == "hipError_t" and result in Status.__members__.values():
        outcome = Status(result).name
    elif result_type in errors.STATUS_TYPES:
        outcome = _cuda_names(result_type).get(result, str(result))
    else:
        outcome = _shown("s" if result_type == "const char*" else "Q", result)
    reason = errors.take_reason()
    settings().log(Topic.API, f"{name}({shown}) = {outcome}{f': {reason}' * bool(reason)}")
    return result


@cache
def _cuda_names(result_type: str) -> dict[int, str]:
    from anyhip.capi import cuda_abi

    is_runtime = result_type == "cudaError_t"
    prefixes = ("cudaSuccess", "cudaError") if is_runtime else ("CUDA_SUCCESS", "CUDA_ERROR_")
    return {value: name for name, value in vars(cuda_abi).items() if name.startswith(prefixes)}


def _shown(kind: str, word: int) -> str:
    if kind == "3":
        return str(tuple(raw.numbers(word, 3, "I")))
    if kind == "s" and word:
        return repr(raw.string(word)[:80])
    return f"{word % 2**64:#x}" if kind in "Qhr" and not 0 <= word < 1 << 32 else str(word)
