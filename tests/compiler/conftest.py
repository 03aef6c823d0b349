import pytest

from anyhip.backend.cpu import code
from anyhip.compiler.targets.cpu import objects
from anyhip.compiler.targets.cpu.machine import Machine, this_machine

OLDER = {"avx2": Machine("haswell", 32, "haswell"), "sse": Machine("x86-64-v2", 16, "v2")}


@pytest.fixture
def lower_as(monkeypatch):
    """Chooses how modules that are compiled afterwards run on the CPU."""
    usual = code.blocks_like

    def choose(way):
        machine = OLDER.get(way, this_machine())
        if machine.vector_bytes > this_machine().vector_bytes:
            pytest.skip(f"this CPU has no {way}")
        monkeypatch.setattr(objects, "this_machine", lambda: machine)
        monkeypatch.setattr(
            code, "blocks_like", lambda *shape: usual(*shape)._replace(on_fibers=way == "fibers")
        )

    return choose


@pytest.fixture
def on_cpu(device):
    if device.properties.kind != "cpu":
        pytest.skip("only the CPU device does this")
