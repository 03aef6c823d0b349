"""Compiles and launches the kernels of native/generate.hip."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from struct import Struct
from typing import NamedTuple

from anyhip.api.buffers import Buffer
from anyhip.base.commands import make_shape
from anyhip.compiler.frontend.compiling import compile_source
from anyhip.memory.variables import Variables
from anyhip.runtime.kernel import Kernel
from anyhip.runtime.module import Module
from anyhip.runtime.stream import Stream

_BLOCK = 128
_JOB = Struct("6Q2d2I")


class Job(NamedTuple):
    output: int = 0
    values: int = 0
    position: int = 0
    moved: int = 0
    memory: int = 0
    seed: int = 0
    mean: float = 0
    deviation: float = 0
    lanes: int = 0
    is_captured: bool = False


@cache
def find(engine: str, name: str) -> Kernel:
    """Each is compiled alone, since a program uses few."""
    source = (Path(__file__).parent / "native/generate.hip").read_text()
    bundle = compile_source(source, options=(f"-DENGINE={engine}",), names=(name,))
    return Module(bundle, Variables(bundle)).kernel(bundle.names[name])


def launch(
    kernel: Kernel, stream: Stream, job: Job, uses: Iterable[Buffer], threads: int, rows: int = 1
) -> None:
    shape = make_shape(-(-threads // _BLOCK), rows, 1, _BLOCK, 1, 1, 0, False)
    resources = [each.resource for each in uses]
    stream.submit(kernel.launch(stream.device, shape, _JOB.pack(*job), resources))
