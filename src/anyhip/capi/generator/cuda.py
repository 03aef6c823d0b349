"""CUDA's headers. They bind to HIP's entry points, so the library exports no name of NVIDIA's.

The runtime's and NVRTC's names are macros. The driver has its own result and pointer types, so its
calls are declared anew, under the HIP symbols, whose binary interface is the same.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from .headers import definition, exported, header, includes, only_cpp, overloads, prototype
from .table import Entry, Enum, Record, Table

PREFIXES = {
    "driver": r"cu[A-Z]|CU(?!DA_[RC]_|DART_)",
    "rtc": r"nvrtc|NVRTC",
    "runtime": r"cuda|CUDA_[RC]_|CUDART_|library",
}
MARK = "#define ANYHIP_CUDA_HEADER 1"


def _twins(entry: Entry, api: str) -> list[str]:
    return [twin for twin in entry.twins if re.match(PREFIXES[api], twin)]


def _values(table: Table) -> Iterator[Entry]:
    yield from table.constants
    for entry in table.types.values():
        yield entry
        if isinstance(entry, Enum):
            yield from entry.members


def _macros(entries: list[Entry], api: str) -> Iterator[str]:
    return (f"#define {twin} {entry.name}" for entry in entries for twin in _twins(entry, api))


def _error_names(table: Table) -> Iterator[str]:
    yield "static inline const char* cudaGetErrorName(hipError_t error) {\n    switch (error) {"
    for member in table.enum("hipError_t").members:
        for twin in _twins(member, "runtime")[:1]:
            yield f'    case {member.name}: return "{twin}";'
    yield "    default: return hipGetErrorName(error);\n    }\n}"


def _driver(table: Table) -> Iterator[str]:
    errors, pointer = table.enum("hipError_t"), table.types["hipDeviceptr_t"]
    own = {errors.name: "CUresult", pointer.name: "CUdeviceptr"}
    own["hipDeviceptr_const_t"] = "CUdeviceptr"
    records = [
        entry
        for entry in table.types.values()
        if isinstance(entry, Record)
        and _twins(entry, "driver")
        and any(field.type == pointer.name for field in entry.fields)
    ]
    own |= {record.name: _twins(record, "driver")[0] for record in records}

    def renamed(text: str) -> str:
        return re.sub(r"\w+", lambda word: own.get(word[0], word[0]), text)

    results = [replace(m, name=twin) for m in errors.members for twin in _twins(m, "driver")]
    yield "typedef unsigned long long CUdeviceptr;"
    yield from definition(Enum("CUresult", "", [], results))
    yield from (renamed(line) for record in records for line in definition(record))
    shared = [e for e in _values(table) if e.name not in own and e.family != errors.family]
    yield from _macros(shared, "driver")
    yield from exported(
        renamed(prototype(replace(call, name=twin)))
        + f' __asm__("{call.name}"{" ANYHIP_STREAM_SUFFIX" * call.has_default_stream});'
        for call in table.calls
        for twin in _twins(call, "driver")
    )


def files(table: Table) -> dict[str, str]:
    values = list(_values(table))
    calls: list[Entry] = list(table.calls)
    return {
        "driver_types.h": header(
            MARK,
            "#define __DRIVER_TYPES_H__",
            includes("hip/driver_types.h"),
            "#define cudaArray hipArray",
            "#define CUstream_st ihipStream_t",
            "#define CUevent_st ihipEvent_t",
            _macros(values, "runtime"),
        ),
        "cuda_runtime_api.h": header(
            MARK,
            "#define __CUDA_RUNTIME_API_H__",
            includes("driver_types.h", "hip/hip_runtime_api.h"),
            _macros(calls, "runtime"),
            _error_names(table),
            only_cpp('extern "C++" {', *overloads(table.calls, "cuda_generic"), "}"),
            includes("anyhip/api_cuda_runtime.h"),
        ),
        "cuda.h": header(
            MARK,
            "#define __cuda_cuda_h__",
            includes("stdlib.h", "hip/hip_runtime_api.h"),
            _driver(table),
            includes("anyhip/api_cuda_driver.h"),
        ),
        "nvrtc.h": header(includes("hip/hiprtc.h"), _macros(values + calls, "rtc")),
        "cuda_profiler_api.h": header(includes("cuda_runtime_api.h")),
        "library_types.h": header(includes("driver_types.h")),
    }
