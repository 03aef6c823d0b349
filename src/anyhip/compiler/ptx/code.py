"""The bundle for a module of PTX text. It is made once, and cached."""

from __future__ import annotations

from anyhip.base.errors import Error, Status
from anyhip.compiler import cache, notices
from anyhip.compiler.bundle import Bundle


def bundle_for(text: bytes) -> Bundle:
    if b".version" not in text.partition(b"\0")[0]:
        raise Error(
            "a CPU device runs no cubin or fat binary: load PTX, or build it with anyhip nvcc",
            Status.hipErrorNoBinaryForGpu,
        )

    def make() -> bytes:
        from anyhip.compiler.ptx import modules  # A cache hit needs none of the translator.

        with notices.if_slow("translating a module of PTX for the CPU"):
            return modules.bundle_of(text).to_bytes()

    return Bundle.parse(cache.remember(cache.key("from ptx", cache.digest(text)), make))
