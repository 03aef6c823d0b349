"""Input that is damaged, senseless or only unusual."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import run_python

import anyhip as hip
from anyhip.compiler import cache
from anyhip.compiler.frontend.compiling import compile_source

HERE = Path(__file__).parent
MARK, LATIN = b"\xef\xbb\xbf", b"// caf\xe9\r\n"
KERNEL = MARK + LATIN + '#include "é é.h"\r\n__global__ void k(int* p) { *p = N; }\r\n'.encode()
RUNTIME = b"#include <hip/hip_runtime.h>\r\n"
MAIN = b"""int main() {
    int* p;
    if (hipMallocManaged(&p, 4)) return 1;
    k<<<1, 1>>>(p);
    return hipDeviceSynchronize() || printf("%d", *p) < 0;
}""".replace(b"\n", b"\r\n")


def run(*command, cwd=None, **variables):
    result = subprocess.run(
        command, cwd=cwd, env=os.environ | variables, capture_output=True, timeout=150
    )
    assert (result.returncode, result.stderr) == (0, b""), result.stdout[-200:] + result.stderr
    return result.stdout


@pytest.mark.parametrize("parser", ["bundles", "ipc_handles", "settings", "ir"])
def test_a_parser_reads_or_refuses_anything(parser):
    read, refused = map(int, run(sys.executable, HERE / "fuzz.py", parser).split())
    assert min(read, refused) > 20


def test_c_calls_with_live_handles_and_odd_arguments(tmp_path):
    """On the CPU only: work may fault here, and NVIDIA's fault would outlast a reset."""
    image = tmp_path / "image"
    source = 'extern "C" __global__ void nothing() {} __device__ int variable;'
    image.write_bytes(compile_source(source).to_bytes())
    command = sys.executable, HERE / "odd_calls.py", image, "1", "20"
    assert len(run(*command, cwd=tmp_path, ANYHIP_DEVICES="cpu,cpu").split()) > 400


def test_deep_types_compile_or_are_refused():
    def nested(depth):
        types = "".join(f"struct S{n + 1} {{ S{n} a; char b; }};" for n in range(depth))
        return f"struct S0 {{}}; {types} __global__ void k(S{depth} s, S{depth}* p) {{ *p = s; }}"

    assert hip.compile(nested(100)).kernel("k").parameters[0].size == 101
    with pytest.raises(hip.CompileError, match="nested too deeply"):
        hip.compile(nested(600))


@pytest.fixture
def folder(tmp_path):
    """Its name has a space, an accent, a quote and a byte that is no UTF-8."""
    folder = tmp_path / os.fsdecode("l'été ".encode() + b"caf\xe9")
    folder.mkdir()
    (folder / "é é.h").write_bytes(MARK + LATIN + b"#define N \\\r\n 7\r\n")
    return folder


def test_windows_text_compiles_from_python(device, folder):
    source, out = KERNEL.decode(errors="surrogateescape"), hip.zeros(1, "i4")
    hip.compile(source, include_dirs=[folder]).kernel("k")[1, 1](out)
    assert out.numpy()[0] == 7
    with pytest.raises(hip.CompileError, match="<source>:4:9: error"):
        hip.compile(source + "int x = ;", include_dirs=[folder])


def test_windows_text_compiles_with_hiprtc(folder):
    run_python(f"""
    import ctypes
    from anyhip.capi import library
    c, program, size = ctypes.CDLL(library.path()), ctypes.c_void_p(), ctypes.c_size_t()
    source = {KERNEL + b"#warning " + LATIN[3:]!r}
    name = b"caf\\xe9 1.hip"
    assert c.hiprtcCreateProgram(ctypes.byref(program), source, name, 0, None, None) == 0
    options = (ctypes.c_char_p * 1)(b"-I" + {bytes(folder)!r})
    assert c.hiprtcCompileProgram(program, 1, options) == 0
    assert c.hiprtcGetProgramLogSize(program, ctypes.byref(size)) == 0
    log = ctypes.create_string_buffer(size.value + 1)
    assert c.hiprtcGetProgramLog(program, log) == 0 and b" 1.hip:4:2: warning" in log.value
    """)


def test_windows_text_builds_as_a_program(folder):
    (folder / "mÿ app.hip").write_bytes(KERNEL.replace(LATIN, LATIN + RUNTIME) + MAIN)
    anyhip = sys.executable, "-m", "anyhip"
    assert run(*anyhip, "run", "mÿ app.hip", cwd=folder, TMPDIR=str(folder), LC_ALL="C") == b"7"
    run(*anyhip, "hipcc", "-MD", folder / "mÿ app.hip", "-o", folder / "mÿ app")
    assert run(folder / "mÿ app") == b"7"


@pytest.fixture
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "directory", lambda: str(tmp_path))
    return tmp_path


def test_a_cache_that_fills_up_keeps_no_partial_entry(tmp_path):
    script = """
        import resource
        from anyhip.compiler import cache
        key, before = cache.key("large"), cache.usage()
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        assert cache.remember(key, lambda: bytes(99999)) == bytes(99999)
        assert cache.usage() == before
    """
    run_python(script, ANYHIP_CACHE=str(tmp_path))


def test_a_read_only_cache_costs_only_time():
    script = """
        import anyhip as hip
        out = hip.zeros(1, "i4")
        hip.compile("__global__ void k(int* p) { *p = 41; }").kernel("k")[1, 1](out)
        assert out.numpy()[0] == 41
    """
    assert not run_python(script, ANYHIP_CACHE="/proc/self").stderr  # Not even root writes there.


def test_the_cache_keeps_near_its_limit_by_itself(cache_folder, monkeypatch):
    monkeypatch.setattr(cache, "LIMIT", 10_000)
    for number in range(1, 641):
        cache.store(f"{number:04x}", bytes(1000))
    assert 0 < cache.usage()[1] <= 10_000


def test_another_users_entry_is_not_loaded(cache_folder, monkeypatch):
    name, other = cache.key("test"), os.geteuid() + 1
    cache.store(name, b"value")
    monkeypatch.setattr(os, "geteuid", lambda: other)
    assert cache.fetch(name) is None


@pytest.mark.parametrize("command", ["run", "check", "trace", "info"])
def test_help_is_not_taken_for_a_file(command):
    output = run(sys.executable, "-m", "anyhip", command, "--help")
    assert output.startswith(f"usage: anyhip {command}".encode())
