"""The Python module that tells the bridge how to answer each entry point."""

from .headers import NOTICE
from .layouts import DIM3, resolve
from .python import Structs, numbers, renumbering
from .table import RESULTS, Call, Parameter, Record, Table, Typedef

_HEAD = f'''"""Each entry point, as the bridge reads it. {NOTICE}"""
# Name, kind, registry or struct, marks, error for null, error for an unknown handle.
Parameter = tuple[str, str, str, str, int, int]
# Name, API, kind of call, result type, parameters, and the functions that may be its handler.
Signature = tuple[str, str, str, str, tuple[Parameter, ...], tuple[str, ...]]'''


class _Describer:
    def __init__(self, table: Table, structs: Structs) -> None:
        self._table, self._classes, self._numbers = table, structs.classes, numbers(table)

    def call(self, call: Call) -> tuple[object, ...]:
        models = self._table.models(call)
        parameters = []
        for index in range(len(call.all_parameters)):
            same = [each for model in models for each in model.all_parameters[index : index + 1]]
            parameters.append(self._parameter(call, same))
        handlers = [f"{'cuda.' * (m.api != 'hip')}{m.family}.{m.handler}" for m in models]
        return call.name, call.api, call.kind, call.result, tuple(parameters), tuple(handlers)

    def _parameter(self, call: Call, same: list[Parameter]) -> tuple[object, ...]:
        """`same` has the parameter, and then those in its place in the call's models."""
        p = same[0]
        kinds = [self._kind(each, "out" in p.marks) for each in same]
        # CUDA has plain numbers for some of HIP's handles.
        kind, target = next((each for each in kinds if each[1]), kinds[0])
        if "raw" in p.marks:
            kind, target = "i" if kind == "d" else "Q", ""
        usual = "HIPRTC_ERROR_INVALID_INPUT" if call.family == "rtc" else "hipErrorInvalidValue"
        error = next(filter(None, map(self._error, (self._type(each) for each in same))), usual)
        marks = p.marks & {"out", "zeroed", "optional", "implicit"}
        if call.per_thread and self._table.registry(p.type) == "streams":
            marks.add("per_thread")
        errors = self._numbers[p.null_error or error], self._numbers[p.error or error]
        return p.name, kind, target, " ".join(sorted(marks)), *errors

    def _type(self, p: Parameter) -> str:
        return p.type.replace("int", "hipDevice_t") if "ordinal" in p.marks else p.type

    def _error(self, type_: str) -> str:
        entry = self._table.types.get(type_)
        return (entry.error or self._error(entry.model)) if isinstance(entry, Typedef) else ""

    def _kind(self, p: Parameter, out: bool) -> tuple[str, str]:
        """How a value crosses: a scalar code, or a kind with its registry or struct."""
        table, type_ = self._table, self._type(p).removesuffix(" const")
        type_ = type_.removesuffix("*" * out)
        if registry := table.registry(type_):
            return "h" if resolve(table, type_) == "Q" else "d", registry
        if type_ == "const char*":
            return "s", ""
        if not out and type_.endswith("*"):
            target = None if type_.endswith(("void*", "double*")) else resolve(table, type_[:-1])
            if isinstance(target, Record) and target is not DIM3:
                return "r", self._classes[target.name]
            return "Q", ""
        kind = resolve(table, type_)
        if isinstance(kind, str):
            return kind, ""
        return ("3", "") if kind is DIM3 else ("r", self._classes[kind.name])


def module(table: Table, structs: Structs) -> str:
    describer, values = _Describer(table, structs), numbers(table)
    lines = [_HEAD, "SIGNATURES: tuple[Signature, ...] = ("]
    lines += [f"    {describer.call(call)!r}," for call in table.slots]
    lines += [")", "# Each dispatch table's version, and where its calls start and end."]
    lines.append("TABLES = [")
    start = 0
    for dispatch in table.dispatches:
        version, end = (dispatch.major, len(dispatch.digests) - 1), start + len(dispatch.slots)
        lines.append(f"    ({version}, {(start, end)}),")
        start = end
    changed = {api: renumbering(table.enum(name), values) for api, name in RESULTS.items()}
    lines += ["]", "# By API: the results that have another number than HIP's."]
    return "\n".join([*lines, f"RENUMBERED: dict[str, dict[int, int]] = {changed}", ""])
