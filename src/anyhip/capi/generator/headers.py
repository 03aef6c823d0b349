"""HIP's headers, and the C text that the other generators share."""

from collections.abc import Container, Iterable, Iterator

from .table import Call, Callback, Constant, Dispatch, Enum, Field, Parameter, Table, Type, Typedef

NOTICE = "Generated from anyhip's table of calls. Do not edit."
FORWARDED = {
    "hip/driver_types.h": ["library_types", "surface_types", "texture_types"],
    "hip/hip_runtime_api.h": ["hip_deprecated", "hip_gl_interop", "hip_hcc", "hip_profile"],
}


def header(*parts: str | Iterable[str]) -> str:
    lines = [line for part in parts for line in ([part] if isinstance(part, str) else part)]
    return "\n".join([f"/* {NOTICE} */", "#pragma once", *lines, ""])


def includes(*names: str) -> list[str]:
    return [f"#include <{name}>" for name in names]


def only_cpp(*lines: str) -> list[str]:
    return ["#ifdef __cplusplus", *lines, "#endif"]


def exported(lines: Iterable[str]) -> list[str]:
    return [
        *only_cpp('extern "C" {'),
        "#pragma GCC visibility push(default)",
        *lines,
        "#pragma GCC visibility pop",
        *only_cpp("}"),
    ]


def listed(parameters: list[Parameter], default: str = "") -> str:
    """A parameter list. `default` is the format of a default argument; none drops them."""
    declared = (
        f"{p.type} {p.name}{default.format(p.default) if p.default else ''}" for p in parameters
    )
    return ", ".join(declared) or "void"


def prototype(call: Call) -> str:
    return f"{call.result} {call.name}({listed(call.parameters, ' ANYHIP_DEFAULT({})')})"


def macro(constant: Constant) -> str:
    value = constant.value
    return f"#define {constant.name} {value if value.isalnum() else f'({value})'}"


def members(fields: list[Field], indent: str = "    ") -> Iterator[str]:
    for field in fields:
        if isinstance(field.type, str):
            suffix = f"[{field.count}]" if field.count else f" : {field.bits}" if field.bits else ""
            yield f"{indent}{field.type} {field.name}{suffix};"
        else:
            yield f"{indent}{'' if field.name else '__extension__ '}{field.type.keyword} {{"
            yield from members(field.type.fields, indent + "    ")
            yield f"{indent}}} {field.name};"


def definition(entry: Type) -> Iterator[str]:
    if isinstance(entry, Typedef):
        yield f"typedef {entry.type} {entry.name};"
    elif isinstance(entry, Callback):
        yield f"typedef {entry.result} (*{entry.name})({listed(entry.parameters)});"
    elif isinstance(entry, Enum):
        yield f"typedef enum {entry.tag or entry.name} {{"
        yield from (f"    {member.name} = {member.value}," for member in entry.members)
        yield f"}} {entry.name};"
    else:
        aligned = f"__attribute__((aligned({entry.alignment}))) " * bool(entry.alignment)
        yield f"typedef {entry.keyword} {aligned}{entry.tag or entry.name} {{"
        yield from members(entry.fields)
        yield f"}} {entry.name};"
    for alias in entry.aliases:
        # HIP's stand for the tag too.
        yield (
            f"#define {alias} {entry.name}"
            if entry.api == "hip"
            else f"typedef {entry.name} {alias};"
        )


def overloads(calls: Iterable[Call]) -> Iterator[str]:
    """Templates that spare C++ the cast of the marked parameter."""
    for call in calls:
        for marked in (p for p in call.parameters if "generic" in p.marks):
            if "out" in marked.marks:
                type_, cast = "T**", "(void**)"
            elif marked.name == "symbol":
                type_, cast = "T&", "(const void*)&"
            else:
                type_, cast = "T*", "(const void*)"
            declared = listed(call.parameters, " = {}")
            declared = declared.replace(f"{marked.type} {marked.name}", f"{type_} {marked.name}")
            passed = ", ".join(cast * (p is marked) + p.name for p in call.parameters)
            inline = "__host__ __device__ " * call.in_kernels + "static inline"
            yield f"template <class T> {inline} {call.result} {call.name}({declared}) {{"
            yield f"    return {call.name}({passed});\n}}"


def declarations(table: Table, api: str, families: Container[str] | None = None) -> Iterator[str]:
    """The constants and types of an API, or of some of its families."""
    for entry in [*table.constants, *table.ordered_types()]:
        if entry.api == api and (families is None or entry.family in families):
            yield from [macro(entry)] if isinstance(entry, Constant) else definition(entry)


def dispatch_table(dispatch: Dispatch) -> Iterator[str]:
    yield f"#define {dispatch.macro}_MAJOR_VERSION {dispatch.major}"
    yield f"#define {dispatch.macro}_STEP_VERSION {len(dispatch.digests) - 1}"
    yield f"typedef struct {dispatch.name} {{\n    size_t size;"
    for call in dispatch.slots:
        yield f"    {call.result} (*{call.name}_fn)({listed(call.parameters)});"
    yield f"}} {dispatch.name};"


def files(table: Table) -> dict[str, str]:
    families = {entry.family for entry in [*table.calls.values(), *table.types.values()]} - {"rtc"}
    own = [call for call in table.calls.values() if call.api == "hip"]
    calls = [call for call in table.slots if call.api == "hip" and call.family != "rtc"]
    return {
        "hip/hip_version.h": header(declarations(table, "hip", {"version"})),
        "hip/driver_types.h": header(
            includes("stddef.h", "stdint.h", "hip/hip_common.h", "hip/hip_version.h"),
            includes("anyhip/api_shared.h", "anyhip/vector_types.h"),
            declarations(table, "hip", families - {"version"}),
            includes("anyhip/api_values.h"),
        ),
        "hip/hip_runtime_api.h": header(
            includes("string.h", "hip/driver_types.h"),
            exported(f"{prototype(call)};" for call in calls),
            "#ifdef ANYHIP_PER_THREAD_STREAM",
            (f"#define {call.handler} {call.name}" for call in calls if call.per_thread),
            "#endif",
            only_cpp(
                'extern "C++" {',
                *overloads(own),
                *includes("anyhip/api_overloads.h"),
                "}",
            ),
            includes("hip/channel_descriptor.h"),
        ),
        "hip/hiprtc.h": header(
            includes("stdlib.h", "hip/hip_common.h"),
            declarations(table, "hip", {"rtc"}),
            exported(f"{prototype(call)};" for call in own if call.family == "rtc"),
        ),
        "hip/hip_api_trace.h": header(
            includes("hip/hip_runtime_api.h", "hip/hiprtc.h"),
            *map(dispatch_table, table.dispatches[:2]),
            includes("anyhip/api_tracer.h"),
        ),
        **{
            f"hip/{name}.h": header(includes(target))
            for target, names in FORWARDED.items()
            for name in names
        },
    }
