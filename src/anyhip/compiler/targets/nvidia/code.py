"""A bundle's code for an NVIDIA GPU."""

from __future__ import annotations

import re

from anyhip.base.errors import Error, Status
from anyhip.compiler import cache, notices
from anyhip.compiler.bundle import Bundle
from anyhip.compiler.targets.nvidia.architectures import runs_on

OLDEST = 70  # The oldest compute capability whose threads can wait for each other.


def ptx_for(bundle: Bundle, compute_capability: int) -> bytes:
    """PTX for a GPU of this compute capability, such as 90. It is made once, and cached."""
    if compute_capability < OLDEST:
        raise Error(
            f"anyhip needs compute capability 7.0, and this GPU has {compute_capability / 10}",
            Status.hipErrorNoBinaryForGpu,
        )
    passes = [each for each in bundle.passes if runs_on(each.target, compute_capability)]
    bundle = (Bundle.of(passes) if passes else bundle).for_device(compute_capability, [32])
    bitcode, target = bundle.require_bitcode(), bundle.target
    if not passes:
        others = {"": "and later", "a": "alone", "f": "and its family"}[target.suffix]
        raise Error(
            f"the module is for compute capability {target.capability / 10} {others}: "
            f"build it with -arch=sm_{compute_capability} for this GPU",
            Status.hipErrorNoBinaryForGpu,
        )

    def make() -> bytes:
        from anyhip.compiler.targets.nvidia import lower  # A cache hit needs none of the IR model.

        with notices.if_slow("compiling a module for the GPU"):
            return lower.lower(bundle, compute_capability)

    choices = tuple(target), compute_capability, sorted(bundle.bound.items())
    key = cache.key("ptx", cache.digest(bitcode), choices)
    return cache.remember(key, make)


def ptx_symbol(symbol: str) -> str:
    """What PTX, whose names have fewer characters to choose from, calls a kernel or a variable."""
    return re.sub(r"[^\w$]", lambda found: f"_${ord(found[0]):x}_", symbol, flags=re.ASCII)
