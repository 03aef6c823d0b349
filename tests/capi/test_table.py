"""The table, and what is generated from it."""

import ctypes
import inspect
import shutil
import subprocess
from pathlib import Path

import pytest

import anyhip
from anyhip.capi import abi, cuda_abi, library, unsupported
from anyhip.capi.bridge import calls
from anyhip.capi.generator import layouts
from anyhip.capi.generator.table import Record, TableError, read
from anyhip.capi.signatures import SIGNATURES

PACKAGE = Path(anyhip.__file__).parent
HERE = Path(__file__).parent


def check_syntax(source, language):
    strict = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", "-fsyntax-only"]
    command = ["gcc", *strict, "-I", PACKAGE / "compiler/include", "-x", language, "-"]
    subprocess.run(command, input=source, text=True, check=True)


@pytest.fixture
def edited(tmp_path):
    """Reads a copy of the table after replacing some text in it."""
    shutil.copytree(PACKAGE / "capi/table", tmp_path / "capi/table")
    (tmp_path / "base").mkdir()
    shutil.copy(PACKAGE / "base/status.py", tmp_path / "base")

    def edit(family, old, new):
        path = tmp_path / f"capi/table/{family}.api"
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new, 1))
        return read(tmp_path)

    return edit


@pytest.mark.parametrize("language", ["c", "c++"])
@pytest.mark.parametrize(
    "header", ["hip/hip_api_trace.h", "cuda_runtime_api.h", "cudaTypedefs.h", "nvrtc.h"]
)
def test_headers_compile_alone_without_warnings(header, language):
    check_syntax(f"#include <{header}>", language)


def test_python_lays_out_structs_as_c_does():
    table = read(PACKAGE)
    claims = []
    for record in (entry for entry in table.types.values() if isinstance(entry, Record)):
        kind = getattr(abi if record.api == "hip" else cuda_abi, record.name)
        claims.append(f"sizeof({record.name}) == {kind.SIZE}")
        claims += [
            f"offsetof({record.name}, {field.name}) == {offset}"
            for field, offset, _ in layouts.layout(table, record).places
            if field.name and not field.bits
        ]
    for dispatch in table.dispatches:
        for index, call in enumerate(dispatch.slots):
            claims.append(f"offsetof({dispatch.name}, {call.name}_fn) == {8 + 8 * index}")
    asserts = "".join(f"static_assert({claim});\n" for claim in claims)
    check_syntax(f"#include <cuda_api_trace.h>\n{asserts}", "c++")


def test_layouts_and_values_are_those_of_hip_6_3():
    assert abi.hipDeviceProp_t.SIZE == 1472
    assert vars(abi.hipDeviceProp_t)["gcnArchName"].offset == 1160
    assert (abi.hipGraphNodeParams.SIZE, abi.hipMemcpy3DParms.SIZE) == (256, 160)
    assert (abi.hipDeviceAttributeWarpSize, abi.hipDeviceAttributeWallClockRate) == (87, 10017)


def test_layouts_values_and_signatures_are_those_of_cuda_12_9():
    source = """
        struct CUstream_st;
        typedef CUstream_st* cudaStream_t;
        #define hipMalloc cudaMalloc
        #include <cuda.h>
        #include <cuda_runtime.h>
        #include <type_traits>
        static_assert(CUDA_VERSION == 12090 && CUDART_VERSION == 12090);
        static_assert(sizeof(struct cudaDeviceProp) == 1032 && sizeof(cudaFuncAttributes) == 144);
        static_assert(sizeof(CUDA_MEMCPY3D) == 200 && sizeof(cudaLaunchAttribute) == 72);
        static_assert(offsetof(cudaMemsetParams, pitch) == 8 && alignof(CUtensorMap) == 64);
        static_assert(cudaDevAttrWarpSize == 10 && CU_MEMORYTYPE_ARRAY == 3);
        static_assert(std::is_same_v<cudaError_t, enum cudaError>);
        static_assert(std::is_same_v<cudaTextureObject_t, unsigned long long>);
        static_assert(std::is_same_v<decltype(cuMemAlloc_v2), CUresult(CUdeviceptr*, size_t)>);
    """
    check_syntax(source, "c++")


@pytest.mark.parametrize("order", [1, -1])
def test_both_apis_share_handle_types_in_one_file(order):
    first, second = ["hip/hip_runtime_api.h", "cuda_runtime_api.h"][::order]
    use = "void f(hipStream_t s, cudaEvent_t e) { cudaEventRecord(e, s); hipEventRecord(e, s); }"
    check_syntax(f"#include <{first}>\n#include <{second}>\n{use}", "c++")


def test_a_cuda_struct_shows_hips_names_and_values():
    copy = cuda_abi.CUDA_MEMCPY3D(srcMemoryType=abi.hipMemoryTypeArray, Depth=7)
    assert isinstance(copy, abi.HIP_MEMCPY3D)
    assert (copy.memory[32], copy.memory[192]) == (cuda_abi.CU_MEMORYTYPE_ARRAY, 7)
    again = abi.HIP_MEMCPY3D.of(copy)
    assert (again.srcMemoryType, again.Depth) == (abi.hipMemoryTypeArray, 7)


def test_struct_members_share_their_parents_memory():
    params = abi.hipGraphNodeParams(type=abi.hipGraphNodeTypeKernel)
    params.kernel.gridDim = 1, 2, 3
    snapshot = params.copy()
    abi.hipGraphNodeParams.at(params.pointer).kernel.gridDim = 4, 5, 6
    assert (snapshot.kernel.gridDim, params.kernel.gridDim) == ((1, 2, 3), (4, 5, 6))
    assert bytes(abi.hipDeviceArch_t(hasWarpBallot=1).memory) == b"\0\2\0\0"


def test_every_call_that_programs_use_is_exported():
    loaded = ctypes.CDLL(library.path())
    names = (HERE / "calls_in_use.txt").read_text().split() + [
        name if api == "hip" else f"anyhip_{name}" for name, api, *_ in SIGNATURES
    ]
    assert [name for name in names if not hasattr(loaded, name)] == []
    assert not hasattr(loaded, "cuInit")  # It would shadow NVIDIA's.


def test_each_handler_takes_the_inputs_of_its_call():
    for number, (name, _, kind, _, parameters, _) in enumerate(SIGNATURES):
        if kind != "native" and (handler := calls.find_handler(number)):
            inputs = [each for each in parameters if "out" not in each[3].split()]
            try:
                inspect.signature(handler).bind(*inputs)
            except TypeError as error:
                pytest.fail(f"{name}: {error}")


@pytest.mark.parametrize(
    ("family", "old", "new"),
    [
        ("events", "hipEventQuery(", "hipEventPoll()\nhipEventQuery("),
        ("errors", "native hipExtGetLastError(", "# hipExtGetLastError("),
        ("errors", "hipExtGetLastError(", "hipExtGetLastError(int flags"),
        ("events", "hipEventQuery(", "hipEventPoll() since 99\nhipEventQuery("),
        ("hooks", "__hipRegisterVar(", "__hipRegisterAnyVar("),
        ("dispatch", "major 0", "major 1"),
    ],
)
def test_an_unversioned_change_of_the_slots_fails(family, old, new, edited):  # TRACE-3
    with pytest.raises(TableError, match="no longer matches its version"):
        edited(family, old, new)


def test_a_new_step_appends_its_slots(edited):  # TRACE-2
    before = read(PACKAGE).dispatches[0]
    call = f"hipAardvark() since {len(before.digests)}\nhipEventQuery("
    with pytest.raises(TableError) as refusal:
        edited("events", "hipEventQuery(", call)
    digests = str(refusal.value).partition("now give: ")[2]
    assert digests.split()[:-1] == before.digests
    after = edited("dispatch", " ".join(before.digests), digests).dispatches[0]
    assert [slot.name for slot in after.slots] == [s.name for s in before.slots] + ["hipAardvark"]


def test_the_manual_lists_the_unsupported_calls():
    manual = (HERE / "../../docs/unsupported-calls.md").read_text()
    assert unsupported.as_markdown() in manual, (
        "run python -m anyhip.capi.unsupported > docs/unsupported-calls.md"
    )
