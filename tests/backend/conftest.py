import pytest
from rig import Rig

from anyhip.backend.cpu.device import CpuBackend


@pytest.fixture
def rig(device):
    """A rig on each kind of device."""
    rig = Rig(device.backend)
    yield rig
    rig.close()


@pytest.fixture
def cpu():
    """A rig on a CPU device of its own, which the test may fault."""
    rig = Rig(CpuBackend())
    yield rig
    rig.close()
