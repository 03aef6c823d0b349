"""The build notices every changed input, and the layer check reads Cython."""

import subprocess
import sys
from importlib.machinery import EXTENSION_SUFFIXES

import pytest

from tools import build_inputs
from tools.build_inputs import PACKAGE, ROOT

pytestmark = pytest.mark.skipif(not build_inputs.GENERATED.exists(), reason="not built in place")


@pytest.mark.parametrize(
    ("edited", "stale"),
    [
        ("capi/table", "capi/abi.py"),
        ("backend/cpu/native/queue.hpp", "backend/cpu/bindings"),
        ("check/native/x86_operand.hpp", "check/bindings"),
        ("compiler/include/anyhip/abi.h", "backend/cpu/bindings"),
        ("base/commands.pxd", "runtime/stream"),
        ("memory/pool/pool.py", "memory/pool/pool"),
    ],
)
def test_an_edit_makes_stale_what_is_built_from_it(monkeypatch, edited, stale):
    output = PACKAGE / stale
    output = output if output.suffix else output.with_suffix(EXTENSION_SUFFIXES[0])
    digest = build_inputs._digest
    assert not build_inputs.why_stale(output)
    monkeypatch.setattr(
        build_inputs, "_digest", lambda path: "edited" if path == PACKAGE / edited else digest(path)
    )
    assert f"{output.relative_to(ROOT)}: src/anyhip/{edited} has changed" in (
        build_inputs.stale_files()
    )


def test_a_folder_stands_for_the_sources_in_it(tmp_path):
    seen = set()
    for name, text in [("a.api", "one"), ("a.api", "two"), ("b.cpp", "")]:
        (tmp_path / name).write_text(text)
        build_inputs._digest.cache_clear()
        seen.add(build_inputs._digest(tmp_path))
    assert len(seen) == 3


def test_tests_refuse_to_run_on_a_stale_build():
    script = """
import sys, pytest
from tools import build_inputs
build_inputs._digest = lambda path: "edited"
sys.exit(pytest.main(["tests/runtime/test_clock.py"]))"""
    result = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True)
    assert result.returncode and b"The build is stale" in result.stderr


def test_the_layer_check_sees_every_form_of_import_in_cython(monkeypatch, tmp_path):
    layers = pytest.importorskip("tools.layers", reason="needs the extra `lint`")
    monkeypatch.setattr(layers, "SOURCE", tmp_path)
    module = tmp_path / "anyhip/base/low.pyx"
    module.parent.mkdir(parents=True)
    module.write_text(
        "from anyhip.cli import main\ncimport anyhip.api.buffers as b\n"
        "def f():\n    from ..memory cimport (\n  pool,\n  host as h,\n)\n"
    )
    assert [name for _, _, name in layers._imports(module)] == [
        "anyhip.cli.main",
        "anyhip.api.buffers",
        "anyhip.memory.pool",
        "anyhip.memory.host",
    ]
