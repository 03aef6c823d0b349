"""How command lines are read. Nothing is compiled here."""

import shlex

import pytest

from anyhip.driver import embed, nvcc_options
from anyhip.driver.job import CLANG, HIPCC, NVCC, Goal, Job, Source
from anyhip.driver.tools import UsageError


@pytest.fixture(autouse=True)
def in_project(shell, monkeypatch):
    monkeypatch.chdir(shell.folder)


def hipcc(line):
    return Job(HIPCC._replace(defaults=()), shlex.split(line))


def nvcc(line):
    return shlex.join(nvcc_options.translate(shlex.split(line)))


def test_each_flag_goes_to_those_who_need_it():
    job = hipcc("-DA -I inc -march=native -g -Xarch_device -DB -lm main.cpp -Wl,-z,now -ofile")
    assert job.host == ["-DA", "-I", "inc", "-march=native", "-g"]
    assert job.device == ["-DA", "-I", "inc", "-DB"]
    assert job.inputs == ["-lm", Source("main.cpp", "hip"), "-Wl,-z,now"]
    assert (job.goal, job.output) == (Goal.PROGRAM, "file")


def test_flags_for_amd_hardware_have_no_effect():
    job = hipcc(
        "--rocm-path=/r --hip-path=/h -mprintf-kind=hostcall"
        " -mcode-object-version=5 -mllvm -amdgpu-kernarg-preload-count=2"
        " --hip-link -munsafe-fp-atomics -lhiprtc"
    )
    assert job.host == job.device == job.inputs == []


@pytest.mark.parametrize(
    ("driver", "languages"),
    [(HIPCC, "hip hip hip"), (CLANG, "c++ cuda hip"), (NVCC, "c++ cuda hip")],
)
def test_language_follows_the_suffix(driver, languages):
    job = Job(driver, ["main.cpp", "twice.cu", "scale.hip"])
    assert [source.language for source in job.sources] == languages.split()


def test_a_forced_language_spares_objects(shell):
    shell.write("a.o", "")
    assert hipcc("-x c++ scale.hip a.o").inputs == [Source("scale.hip", "c++"), "a.o"]


def test_the_earliest_goal_wins():
    assert hipcc("-c -E").goal is hipcc("-MM -c").goal is Goal.PREPROCESSED
    assert hipcc("--cuda-device-only -c").goal is Goal.BUNDLE


def test_a_vendors_headers_come_after_ours(shell):
    shell.write("cuda/cuda_runtime.h", "")
    shell.write("cuda/cuda_runtime_api.h", "")
    assert hipcc("-Icuda -I.").device == ["-idirafter", "cuda", "-I", "."]


def test_response_files_nest(shell):
    shell.write("outer", "-DA @inner")
    shell.write("inner", "'-DB=a b'")
    assert hipcc("@outer").device == ["-DA", "-DB=a b"]
    shell.write("inner", "@outer")
    with pytest.raises(UsageError, match="includes itself"):
        hipcc("@outer")


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("-Xcompiler -Wall,-fopenmp -O3", "-Wall -fopenmp -Xarch_host -O3"),
        ("--compiler-options '-fPIC -O2'", "-fPIC -Xarch_host -O2"),
        ("-gencode arch=compute_75,code=sm_80 -lineinfo -Xptxas -v", "--offload-arch=compute_75"),
        (r"""-DA=1,B=2 '-DC=x\,y' '-DD="a,b",E'""", """-D A=1 -D B=2 -D C=x,y -D 'D="a,b"' -D E"""),
        (
            "-Xcompiler -ffp-contract=off -ftz true",
            "-Xarch_host -ffp-contract=off -Xarch_device --ftz=true",
        ),
        ("a.cpp -x cu", "-x cu a.cpp -x cu"),
        ("-pipe -forward-unknown-to-host-compiler --param a=1", "-pipe --param a=1"),
        ("-I=a,b -Ic -DX=1,2 -DY,Z", "-I a -I b -I c -D X=1,2 -D Y -D Z"),
        ("--std c++17 -rdc=true -lm -lcuda", "-std=c++17 -fgpu-rdc -l m -l cuda"),
        ("--default-stream per-thread", "-fgpu-default-stream=per-thread"),
        ("-Xlinker -rpath,/a -dc x.cu", "-Xlinker -rpath -Xlinker /a -c -fgpu-rdc x.cu"),
    ],
)
def test_nvcc_options(given, meant):
    assert nvcc(given) == meant


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--frobnicate", "frobnicate"),
        ("-rdc=maybe", "'maybe'"),
        ("-o", "-o needs a value"),
        ("--optix-ir", "--optix-ir is not supported: .*OptiX"),
    ],
)
def test_bad_nvcc_options_are_named(line, message):
    with pytest.raises(UsageError, match=message):
        nvcc(line)


@pytest.mark.parametrize(
    ("line", "output"),
    [("-ptx", "twice.ptx"), ("-fatbin", "twice.fatbin"), ("-c -odir out", "out/twice.o")],
)
def test_outputs_have_nvccs_names(line, output):
    job = Job(NVCC, nvcc_options.translate([*line.split(), "twice.cu"]))
    assert job.default_output(*job.sources) == output


def test_a_dry_run_shows_the_steps_and_makes_nothing(shell):
    before = set(shell.folder.iterdir())
    steps = shell.anyhip("nvcc", "--dryrun", "-arch=sm_86", "twice.cu").stderr
    assert "-arch compute_86" in steps and steps.endswith("-o a.out\n")
    assert set(shell.folder.iterdir()) == before


def test_a_cut_object_is_named(shell):
    shell.anyhip("hipcc", "-fgpu-rdc", "-c", "times.hip")
    [bundle] = embed.unlinked(["times.o"]).values()
    data = (shell.folder / "times.o").read_bytes()
    (shell.folder / "times.o").write_bytes(data[: data.index(bundle) + 10])
    with pytest.raises(UsageError, match=r"times\.o is damaged"):
        embed.unlinked(["times.o"])
