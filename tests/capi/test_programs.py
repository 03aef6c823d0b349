"""C++ programs that call the library."""

import re
import signal
from pathlib import Path

import pytest

from anyhip.base.errors import Status
from anyhip.capi.signatures import SIGNATURES


def cases(name):
    source = (Path(__file__).parent / "programs" / name).read_text()
    return re.findall(r"(?m)^CASE\((?!shown_)(\w+)\)", source)


@pytest.fixture
def process(built):
    return built("process.hip")


@pytest.mark.parametrize("case", cases("calls.hip"))
def test_calls(case, built, run):
    result = run(built("calls.hip"), case, built("module.hip", "--genco"))
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize("case", cases("process.hip"))
def test_process(case, process, built, run):
    library = built("module.hip", "-shared", "-fPIC")
    assert not run(process, case, library, LC_ALL="C.UTF-8").stderr


def test_cuda_names_reach_the_same_runtime(built, run):
    run(built("twins.cu", "--default-stream", "per-thread"))


def test_calls_from_static_destructors_are_safe(built, run, devices_variable):
    program = built("exit_static_pool_outlives_runtime.hip")
    for _ in range(50 if devices_variable == "cpu" else 3):  # NVIDIA's driver starts slowly.
        assert not run(program).stderr


def test_a_late_child_is_told_to_spawn_and_leaves_its_parent_alone(process, run):
    assert run(process, "shown_late_fork").stderr.count("`spawn`") == 1


def test_exit_finishes_pending_work_and_keeps_the_status(process, run):
    result = run(process, "shown_exit_with_work_pending", status=7)
    assert result.stdout == "from main\nfrom a destructor\n"


@pytest.mark.parametrize("place", ["another_thread", "a_host_function"])
def test_any_thread_may_exit(place, process, run):
    run(process, f"shown_exit_from_{place}", status=7)


def test_the_users_python_settings_and_folder_are_ignored(process, run, tmp_path):
    for name in ("anyhip", "struct", "sitecustomize"):
        (tmp_path / f"{name}.py").write_text(f"import os; os.kill(os.getpid(), {signal.SIGKILL:d})")
    variables = {"PYTHONPATH": str(tmp_path), "PYTHONHOME": "/nowhere", "PATH": "/nowhere"}
    assert run(process, "shown_calls", cwd=tmp_path, **variables).stdout == "hipSuccess 2\n"


def test_no_visible_device_is_an_error_code(process, run):
    assert run(process, "shown_calls", HIP_VISIBLE_DEVICES="-1").stdout == "hipErrorNoDevice 0\n"


def test_a_bad_setting_is_explained(process, run):
    result = run(process, "shown_calls", ANYHIP_DEVICES="tpu")
    assert result.stdout == "hipErrorInvalidValue 0\n"
    assert "'tpu' is not a device" in result.stderr


@pytest.mark.parametrize("switch", [{"HIP_TRACE_API": "1"}, {"HIP_DB": "api+mem"}])
def test_tracing_prints_each_call_with_its_result_and_reason(switch, process, run):
    lines = run(process, "shown_calls", **switch).stderr.splitlines()
    calls = [re.match(r"anyhip api: (\w+)", line)[1] for line in lines]
    assert calls[:4] == [
        "hipGetDeviceCount",
        "hipGetErrorName",
        "hipLaunchKernel",
        "hipGetLastError",
    ]
    assert "numBlocks=(2, 1, 1)" in lines[2]
    assert lines[4].endswith("(stream=0, flags=1) = hipErrorInvalidValue: stream is null")


@pytest.mark.parametrize("pointers", ["null", "valid"])
@pytest.mark.parametrize("number", ["0", "1", "-1", "4096"])
def test_no_call_crashes_on_senseless_arguments(number, pointers, built, run):
    apis = {name: api for name, api, *_ in SIGNATURES}
    names = [name for name in apis if name[0] != "_" and not name.endswith("_spt")]
    calls = "-DCALLS=" + "".join(f"{'HIP' if apis[n] == 'hip' else 'CUDA'}({n})" for n in names)
    result = run(built("every_call.cpp", "-O0", "-x", "c++", calls), number, pointers)
    codes = dict(line.split() for line in result.stdout.splitlines())
    assert list(codes) == names
    assert not result.stderr
    assert [name for name, code in codes.items() if int(code) == Status.hipErrorUnknown] == []


def test_the_example(built, run):
    example = Path(__file__).parents[2] / "examples/streams.hip"
    assert run(built(str(example))).stdout.endswith(" 0 wrong\n")
