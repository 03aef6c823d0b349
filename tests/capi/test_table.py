"""The table, and what is generated from it."""

import ctypes
import inspect
import shutil
import subprocess
from pathlib import Path

import pytest

import anyhip
from anyhip.capi import abi, library, unsupported
from anyhip.capi.bridge import calls
from anyhip.capi.generator import python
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
    "header", ["hip/hip_api_trace.h", "cuda_runtime_api.h", "cuda.h", "nvrtc.h"]
)
def test_headers_compile_alone_without_warnings(header, language):
    check_syntax(f"#include <{header}>", language)


def test_python_lays_out_structs_as_c_does():
    table = read(PACKAGE)
    claims = []
    for record in (entry for entry in table.types.values() if isinstance(entry, Record)):
        kind = getattr(abi, record.name)
        claims.append(f"sizeof({record.name}) == {kind.SIZE}")
        claims += [
            f"offsetof({record.name}, {field.name}) == {offset}"
            for field, offset, _ in python.layout(table, record).places
            if field.name and not field.bits
        ]
    for dispatch in table.dispatches:
        for index, call in enumerate(dispatch.slots):
            claims.append(f"offsetof({dispatch.name}, {call.name}_fn) == {8 + 8 * index}")
    asserts = "".join(f"static_assert({claim});\n" for claim in claims)
    check_syntax(f"#include <hip/hip_api_trace.h>\n{asserts}", "c++")


def test_layouts_and_values_are_those_of_hip_6_3():
    assert abi.hipDeviceProp_t.SIZE == 1472
    assert vars(abi.hipDeviceProp_t)["gcnArchName"].offset == 1160
    assert (abi.hipGraphNodeParams.SIZE, abi.hipMemcpy3DParms.SIZE) == (256, 160)
    assert (abi.hipDeviceAttributeWarpSize, abi.hipDeviceAttributeWallClockRate) == (87, 10017)


def test_struct_members_share_their_parents_memory():
    params = abi.hipGraphNodeParams(type=abi.hipGraphNodeTypeKernel)
    params.kernel.gridDim = 1, 2, 3
    snapshot = params.copy()
    abi.hipGraphNodeParams.at(params.pointer).kernel.gridDim = 4, 5, 6
    assert (snapshot.kernel.gridDim, params.kernel.gridDim) == ((1, 2, 3), (4, 5, 6))
    assert bytes(abi.hipDeviceArch_t(hasWarpBallot=1).memory) == b"\0\2\0\0"


def test_every_call_that_programs_use_is_exported():
    loaded = ctypes.CDLL(library.path())
    names = (HERE / "calls_in_use.txt").read_text().split() + [name for name, *_ in SIGNATURES]
    assert [name for name in names if not hasattr(loaded, name)] == []
    assert not hasattr(loaded, "cuInit")  # It would shadow NVIDIA's.


def test_each_handler_takes_the_inputs_of_its_call():
    for number, (name, family, _, parameters) in enumerate(SIGNATURES):
        if family and (handler := calls.find_handler(number)):
            inputs = [each for each in parameters if "out" not in each[3].split()]
            try:
                inspect.signature(handler).bind(*inputs)
            except TypeError as error:
                pytest.fail(f"{name}: {error}")


@pytest.mark.parametrize(
    ("family", "old", "new"),
    [
        ("events", "hipEventQuery(", "hipEventPoll()\nhipEventQuery("),
        ("events", "hipEventQuery(", "# hipEventQuery("),
        ("events", "hipEventQuery(", "hipEventQuery(int flags, "),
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
    manual = (HERE / "../../docs/c-api.md").read_text()
    assert unsupported.as_markdown() in manual, (
        "paste the output of python -m anyhip.capi.unsupported"
    )
