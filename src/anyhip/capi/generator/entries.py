"""The shim's generated part: the dispatch tables, what fills them, and the exported functions."""

from collections.abc import Iterator

from .headers import NOTICE, listed
from .table import Call, Table


def _forward(number: int, call: Call) -> Iterator[str]:
    """The function that hands a call to Python."""
    words = "".join(f"pack({p.name}), " for p in call.parameters)
    result = f"unpack<{call.result}>(call_python({number}, words))"
    remembered = call.result == "hipError_t" and not call.native
    yield f"static {call.result} forward_{call.name}({listed(call.parameters)}) {{"
    yield f"    const Word words[] = {{{words}0}};"
    yield f"    return {f'remember({result})' if remembered else result};\n}}"


def _entry(call: Call, table: str) -> Iterator[str]:
    passed = ", ".join(p.name for p in call.parameters)
    head = f"({listed(call.parameters)})"
    yield f"{call.result} {call.name}{head} {{ return {table}.{call.name}_fn({passed}); }}"
    for alias in (twin for twin in call.twins if twin.startswith("hip")):
        yield f'{call.result} {alias}{head} __attribute__((alias("{call.name}")));'


def _described(call: Call, table: str) -> str:
    failure = {"hipError_t": "error", "hiprtcResult": "rtc_error", "int": "minus_one"}
    address = f"(void*)(decltype({table}.{call.name}_fn))::{call.name}"
    text = f'"{call.name}", {address}, Failure::{failure.get(call.result, "zero")}'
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
    runtime, compiler = table.dispatches
    tables = {"runtime_table": runtime, "compiler_table": compiler}
    slots = [(call, name) for name, dispatch in tables.items() for call in dispatch.slots]
    lines = [f"// {NOTICE}", "namespace anyhip {", "namespace native {"]
    lines += [f"{c.result} {c.name}({listed(c.parameters)});" for c in table.calls if c.native]
    lines.append("}")
    for number, call in enumerate(table.slots):
        lines += _forward(number, call)
    for name, dispatch in tables.items():
        lines.append(f"{dispatch.name} {name} = {{\n    sizeof({dispatch.name}),")
        lines += [f"    {'native::' if c.native else 'forward_'}{c.name}," for c in dispatch.slots]
        lines.append("};")
    lines.append("const std::initializer_list<Call> calls = {")
    lines += [_described(call, name) for call, name in slots]
    lines += ["};", *_names(table, "hipError_t", "errors")]
    lines += [*_names(table, "hiprtcResult", "rtc_errors"), "}"]
    lines += ['extern "C" {', "#pragma GCC visibility push(default)"]
    lines += [line for call, name in slots for line in _entry(call, f"anyhip::{name}")]
    return "\n".join([*lines, "#pragma GCC visibility pop", "}", ""])
