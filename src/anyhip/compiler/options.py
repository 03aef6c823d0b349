"""What the compiler is asked for. Both values are part of the cache key of whatever they change."""

from __future__ import annotations

from typing import NamedTuple

from anyhip.base.settings import settings
from anyhip.compiler.instrument import kinds

# What devices call themselves to HIP programs: AMD's GPUs with the fewest features to ask for.
AMD_32_LANES, AMD_64_LANES = "gfx1030", "gfx900"
CPU_CAPABILITY = 80


class Target(NamedTuple):
    """The GPU that a device pass assumes. It is fixed when the source is compiled."""

    capability: int = 70  # 86 for compute capability 8.6, where `__CUDA_ARCH__` is 860.
    warp_size: int = 32
    suffix: str = ""  # The "a" of sm_90a, or the "f" of sm_100f.


class Options(NamedTuple):
    """What lowering adds to stored code. It is chosen when the program runs."""

    check: bool = False  # Log each access to memory, for `anyhip check`.
    inspect: bool = False  # Also report what each thread does.
    taint: bool = False  # And follow values that come from unwritten memory.
    cover: bool = False  # Note the lines and branches that run, for `anyhip cover`.
    debug: bool = False  # Lower the copy that `-G` has stored, for debuggers.

    @staticmethod
    def from_settings() -> Options:
        plain = Options(cover=bool(settings().cover))
        if not settings().check:
            return plain
        ignored = kinds.named([settings().check_ignore])
        inspect, taint = not ignored >= kinds.INSPECTED, kinds.UNINITIALIZED not in ignored
        return plain._replace(check=True, inspect=inspect, taint=taint)
