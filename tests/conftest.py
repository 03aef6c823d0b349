"""One suite for every device: a test that takes `device` runs on each kind that is present."""

import os
import sys

import pytest
from hypothesis import HealthCheck, settings

import anyhip
from tools import build_inputs

if build_inputs.PACKAGE.samefile(*anyhip.__path__) and (stale := build_inputs.stale_files()):
    sys.exit("\n  ".join(["The build is stale. Run `make build`.", *stale]))

# Two of each kind, so that tests of several devices always have a partner.
if "ANYHIP_DEVICES" not in os.environ:
    from anyhip.backend.cuda.probe import gpu_count

    cpus = "cpu@12GiB,cpu@12GiB"  # The size of a pool's chunks must not depend on the machine.
    os.environ["ANYHIP_DEVICES"] = f"cuda:0,cuda:0,{cpus}" if gpu_count() else cpus

settings.register_profile(
    "anyhip", derandomize=True, deadline=None, database=None, suppress_health_check=[*HealthCheck]
)
settings.load_profile("anyhip")

KINDS = [entry.split("@")[0].split(":")[0] for entry in os.environ["ANYHIP_DEVICES"].split(",")]


@pytest.fixture(params=list(dict.fromkeys(KINDS)))
def device(request):
    """The runtime's first device of one kind. It is current, and is idle after the test."""
    from anyhip.runtime import current, process

    device = process.device(KINDS.index(request.param))
    state = current.enter()
    before = state.stream
    state.select(device.null_stream)
    yield device
    state.select(before)
    device.synchronize()


@pytest.fixture
def devices_variable(device):
    """A value of `ANYHIP_DEVICES` that gives a child process one device of this kind."""
    return "cpu" if device.properties.kind == "cpu" else "cuda:0"
