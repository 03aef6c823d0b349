"""The kind of CPU that lowered code is made for."""

from __future__ import annotations

import os
from functools import cache
from typing import NamedTuple


class Machine(NamedTuple):
    architecture: str  # For `-march`.
    vector_bytes: int
    identity: str  # Differs wherever the same code might not run.

    @property
    def has_masks(self) -> bool:
        """Whether an access to some of a vector's lanes is as cheap as one to all."""
        return self.vector_bytes == 64

    @property
    def has_gathers(self) -> bool:
        return self.vector_bytes >= 32


@cache
def this_machine() -> Machine:
    facts = {}
    with open("/proc/cpuinfo") as file:
        while line := file.readline().strip():  # The first processor.
            name, _, value = line.partition(":")
            facts[name.strip()] = value.strip()
    flags = set(facts.get("flags", "").split())
    vector_bytes = 64 if {"avx512bw", "avx512vl"} <= flags else 32 if "avx2" in flags else 16
    identity = [facts.get(name, "") for name in ("vendor_id", "cpu family", "model", "flags")]
    # The C library decides which maths functions have vector forms.
    return Machine("native", vector_bytes, f"{identity} {os.confstr('CS_GNU_LIBC_VERSION')}")
