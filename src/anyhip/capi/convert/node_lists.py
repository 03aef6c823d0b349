"""Arrays of node handles, in both directions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from anyhip.base.errors import InvalidValueError
from anyhip.capi.bridge import handles, raw
from anyhip.graph import model
from anyhip.graph.model import Graph, Node


def read_nodes(graph: Graph, address: int, count: int) -> list[Node]:
    """A list of different nodes of the graph, so no longer than the graph."""
    if count > len(graph.nodes):
        raise InvalidValueError(f"a graph of {len(graph.nodes)} nodes has no {count} to depend on")
    return read_handles(address, count)


def read_handles(address: int, count: int) -> list[Node]:
    data = raw.read_mapped(address, min(8 * count, 1 << 32)) if address and count else b""
    if len(data) != 8 * count:
        raise InvalidValueError(f"there are no {count} nodes at {address:#x}")
    return [handles.nodes.get(handle) for handle in memoryview(data).cast("Q")]


def write_nodes(count_address: int, *arrays: tuple[int, Sequence[Node]]) -> None:
    """Report a count if the arrays are null. Else fill them, with nulls if they are too long."""
    (room,) = raw.numbers(count_address, 1)
    count = len(arrays[0][1])
    if any(address for address, _ in arrays):
        if not all(address for address, _ in arrays):
            raise InvalidValueError("either both arrays are null or neither is")
        if room >> 32:
            raise InvalidValueError(f"no array has room for {room} nodes: set the count first")
        count = min(count, room)
        for address, nodes in arrays:
            raw.write_numbers(address, as_handles(nodes[:count]) + [0] * (room - count))
    raw.write_numbers(count_address, [count])


def as_handles(nodes: Iterable[Node]) -> list[int]:
    return [handles.nodes.handle(node) for node in nodes]


def _forget(discarded: Iterable[Graph | Node]) -> None:
    for each in discarded:
        (handles.nodes if isinstance(each, Node) else handles.graphs).remove(each)


model.on_discard.append(_forget)
