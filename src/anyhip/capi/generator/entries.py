"""The shim's generated part: the dispatch tables, what fills them, and the exported functions."""

from collections.abc import Iterator

from .headers import NOTICE, listed
from .table import Call, Table

_FAILURES = {
    **dict.fromkeys(["hipError_t", "cudaError_t", "CUresult"], "error"),
    **dict.fromkeys(["hiprtcResult", "nvrtcResult"], "rtc_error"),
    "int": "minus_one",
}
_RESULT_TEXTS = {
    "hipError_t": "errors",
    "hiprtcResult": "rtc_errors",
    "cudaError_t": "cuda_errors",
    "CUresult": "driver_errors",
    "nvrtcResult": "nvrtc_errors",
}


def _forward(number: int, call: Call) -> Iterator[str]:
    """The function that hands a call to Python."""
    words = "".join(f"pack({p.name}), " for p in call.parameters)
    result = f"unpack<{call.result}>(call_python({number}, words))"
    remembered = call.result in ("hipError_t", "cudaError_t") and not call.native
    yield f"static {call.result} forward_{call.name}({listed(call.parameters)}) {{"
    yield f"    const Word words[] = {{{words}0}};"
    yield f"    return {f'remember({result})' if remembered else result};\n}}"


def _entry(call: Call, table: str) -> Iterator[str]:
    passed = ", ".join(p.name for p in call.parameters)
    head = f"({listed(call.parameters)})"
    yield f"{call.result} {call.symbol}{head} {{ return {table}.{call.name}_fn({passed}); }}"
    for alias in call.aliases if call.api == "hip" else []:
        yield f'{call.result} {alias}{head} __attribute__((alias("{call.name}")));'


def _described(call: Call, table: str) -> str:
    failure = _FAILURES.get(call.result, "zero")
    text = f'"{call.name}", {call.introduced}, (void*)(decltype({table}.{call.name}_fn))'
    text += f"::{call.symbol}, Failure::{failure}"
    if call.native:
        text += f", (void**)&{table}.{call.name}_fn, (void*)forward_{call.name}"
        text += f", invoke<decltype({table}.{call.name}_fn)>"
    return f"    {{{text}}},"


def _names(table: Table, enum: str, array: str) -> Iterator[str]:
    yield f"const std::initializer_list<ErrorText> {array} = {{"
    for member in table.enum(enum).members:
        yield f'    {{{member.value}, "{member.name}", "{member.message}"}},'
    yield "};"


def source(table: Table) -> str:
    names = "runtime_table", "compiler_table", "cuda_table"
    tables = dict(zip(names, table.dispatches, strict=True))
    slots = [(call, name) for name, dispatch in tables.items() for call in dispatch.slots]
    lines = [f"// {NOTICE}", "namespace anyhip {", "namespace native {"]
    lines += [f"{c.result} {c.name}({listed(c.parameters)});" for c in table.slots if c.native]
    lines.append("}")
    for number, call in enumerate(table.slots):
        lines += _forward(number, call)
    for name, dispatch in tables.items():
        lines.append(f"{dispatch.name} {name} = {{\n    sizeof({dispatch.name}),")
        lines += [f"    {'native::' if c.native else 'forward_'}{c.name}," for c in dispatch.slots]
        lines.append("};")
    lines += ["}", 'extern "C" {', "#pragma GCC visibility push(default)"]
    lines += [line for call, name in slots for line in _entry(call, f"anyhip::{name}")]
    lines += ["#pragma GCC visibility pop", "}", "namespace anyhip {"]
    lines.append("const std::initializer_list<Call> calls = {")
    lines += [*(_described(call, name) for call, name in slots), "};"]
    lines += [line for enum, array in _RESULT_TEXTS.items() for line in _names(table, enum, array)]
    return "\n".join([*lines, "}", ""])
