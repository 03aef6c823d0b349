"""Headers are precompiled when they are wanted again, and nothing but the time shows it."""

import os
import pty
import select
from itertools import count

import pytest

import anyhip as hip
from anyhip.compiler import cache, notices, toolchain
from anyhip.compiler.frontend.compiling import compile_text

START = '/* A licence.\n */\n#define TWO 2 // Of them.\n\n#include "own.h"\n'


@pytest.fixture
def compile_new(tmp_path, monkeypatch):
    """Compiles a new kernel. Gives its result, the log, and whether clang read a header."""
    monkeypatch.setattr(cache, "directory", lambda: str(tmp_path / "cache"))
    (tmp_path / "own.h").write_text("__device__ inline int own() { return 10 * TWO; }")
    commands, run, numbers = [], toolchain.run, count()
    monkeypatch.setattr(toolchain, "run", lambda c, *rest: commands.append(c) or run(c, *rest))

    def compile_new(expression, *options, start=START, **more):
        commands.clear()
        body = f"struct Result {{ char bytes[{expression}]; }}; // {next(numbers)}\n"
        source = start + body + "__global__ void k(Result) {}"
        bundle, log = compile_text(source, options=[f"-I{tmp_path}", *options], **more)
        front_end = [command for command in commands if "-dependency-file" in command][-1]
        return next(iter(bundle.kernels.values())).size, log, "-include-pch" in front_end

    return compile_new


def test_a_header_serves_until_its_files_or_macros_change(compile_new, tmp_path):
    assert [compile_new("TWO") for _ in "12"] == [(2, "", False), (2, "", True)]
    assert compile_new("__LINE__ + EXTRA_9", "-DEXTRA_9=100") == (106, "", True)
    (tmp_path / "own.h").write_text(
        "#ifndef WIDE_9\n#define WIDE_9 3\n#endif\nenum { n = WIDE_9 };"
    )
    assert [compile_new("n")[0] for _ in "12"] == [3, 3]
    assert [compile_new("n", "-DWIDE_9=7")[0] for _ in "12"] == [7, 7]
    assert compile_new("n", headers={"own.h": "enum { n = 5 };"})[0] == 5


def test_a_file_that_an_option_includes_is_read_once(compile_new, tmp_path):
    (tmp_path / "first.h").write_text("enum { n = 1 + __COUNTER__ };")
    results = [compile_new("n + __COUNTER__", "-include", "first.h") for _ in "12"]
    assert results == [(2, "", False), (2, "", True)]


def test_messages_are_as_without_one(compile_new, tmp_path):
    start = '#define SHIFTED (1 << 2 + 1)\n#include "own.h"\n'
    (tmp_path / "own.h").write_text("")
    first, second = (compile_new("SHIFTED", start=start)[:2] for _ in "12")
    assert first[0] == second[0] == 8
    assert "<source>:1:" in first[1] and "<source>:1:" in second[1]
    with pytest.raises(hip.CompileError, match=r"<source>:3:.*'missing'"):
        compile_new("missing", start=start)
    (tmp_path / "own.h").write_text("#warning beware")
    assert all("beware" in compile_new("1", start=start)[1] for _ in "123")


@pytest.mark.parametrize("after", ["", "#warning again\n"])
def test_a_header_that_draws_warnings_is_used_and_they_are_repeated(compile_new, tmp_path, after):
    (tmp_path / "own.h").write_text("#warning beware")
    without, beside = (compile_new("1", start='#include "own.h"\n' + after) for _ in "12")
    assert beside == (1, without[1], True) and "beware" in without[1] and not without[2]


def test_the_text_that_comes_with_new_bitcode_is_the_text_of_that_bitcode(compile_new):
    source = '__global__ void k(float *p) { *p = sinf(*p); printf("é\\n"); }'
    bitcode = compile_text(source).bundle.bitcode
    assert toolchain.to_ir(bitcode) == toolchain.convert(bitcode, "-S").decode()


def test_a_slow_compilation_says_so_on_a_terminal(monkeypatch):
    ours, theirs = pty.openpty()
    monkeypatch.setattr(notices, "_STANDARD_ERROR", theirs)
    with notices.if_slow("compiling something quick"):
        pass
    monkeypatch.setattr(notices, "PATIENCE", 0)
    with notices.if_slow("compiling k"):
        select.select([ours], [], [])
    assert os.read(ours, 100).startswith(b"anyhip: compiling k; the result will be cached")
    os.close(ours), os.close(theirs)
