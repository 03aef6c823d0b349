"""Stream capture, in the forms that describe edges."""

from __future__ import annotations

from anyhip.capi.bridge import raw
from anyhip.capi.handlers import capture as hip
from anyhip.capi.handlers.cuda.graphs import check_edges
from anyhip.graph.model import Graph
from anyhip.runtime.stream import Stream

# Plain edges are all zeros. Programs keep pointers into these, so they only accumulate.
_plain_edges = [bytes(1024)]


def cudaStreamBeginCaptureToGraph(
    stream: Stream, graph: Graph, parents: int, edges: int, count: int, mode: int
) -> None:
    check_edges(edges, min(count, len(graph.nodes)))
    hip.hipStreamBeginCaptureToGraph(stream, graph, parents, None, count, mode)


def cudaStreamGetCaptureInfo_v3(stream: Stream) -> tuple[object, ...]:
    *start, count = hip.hipStreamGetCaptureInfo_v2(stream)
    if count is None:
        return *start, None, None
    if len(_plain_edges[-1]) < 8 * count:
        _plain_edges.append(bytes(16 * count))
    return *start, raw.address_of(_plain_edges[-1]), count


def cudaStreamUpdateCaptureDependencies_v2(
    stream: Stream, nodes: int, edges: int, count: int, flags: int
) -> None:
    hip.hipStreamUpdateCaptureDependencies(stream, nodes, count, flags)
