"""The words with which pictures describe a node."""

from __future__ import annotations

from anyhip.base.library_call import LibraryCall
from anyhip.graph.work import NodeType, Work


def summary(work: Work) -> str:
    """What tells the node from others of its type: a kernel's name, a direction, a size."""
    value = work.value
    if work.type is NodeType.KERNEL:
        name: str = value.kernel.name
        return name
    if isinstance(value, LibraryCall):
        return value.name
    if work.type is NodeType.MEMCPY:
        return f"{direction(work)}, {value.width * value.height * value.depth} bytes"
    if work.type is NodeType.MEMSET:
        return f"{value.width * value.height * value.depth} bytes"
    if work.type in (NodeType.MEM_ALLOC, NodeType.MEM_FREE):
        return f"{value.size} bytes"
    return ""


def direction(work: Work) -> str:
    """Such as `HtoD`. The C API knows which sides are arrays, and names those `A`."""
    sides = ["H" if place is None else "D" for place in work.places]
    arrays = getattr(work.given, "arrays", (False, False))
    return "to".join("A" if array else side for side, array in zip(sides, arrays, strict=True))


def details(work: Work) -> list[str]:
    """Its parameters, a line each."""
    value = work.value
    lines = []
    if work.type is NodeType.KERNEL:
        shape = value.shape
        lines = [f"grid {shape.grid}", f"block {shape.block}", f"shared {shape.shared}"]
    elif work.type in (NodeType.MEMCPY, NodeType.MEMSET):
        what = f"from {value.source:#x}" if work.type is NodeType.MEMCPY else f"{value.value:#x}"
        lines = [f"{what} to {value.target:#x}", f"{value.width} x {value.height} x {value.depth}"]
    elif work.type is NodeType.HOST:
        lines = [f"{value.function:#x}({value.argument:#x})"]
    elif work.type in (NodeType.MEM_ALLOC, NodeType.MEM_FREE, NodeType.MEM_OP):
        lines = [f"at {value.address:#x}"]
    device = work.device or getattr(value, "device", None)
    return lines if device is None else [*lines, f"device {device.ordinal}"]
