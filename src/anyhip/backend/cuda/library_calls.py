"""Calls of NVIDIA's libraries. One that cannot be made at once is recorded as a native graph."""

from __future__ import annotations

from collections.abc import Callable

from cuda.bindings import driver as cu

from anyhip.backend.cuda.bindings import Graph
from anyhip.backend.cuda.gpu import Gpu

_NON_BLOCKING = 1
_RELAXED = cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
_TYPES = cu.CUgraphNodeType
_ONLY_AT_THE_TOP = _TYPES.CU_GRAPH_NODE_TYPE_MEM_ALLOC, _TYPES.CU_GRAPH_NODE_TYPE_MEM_FREE


class NativeCall:
    """`issue` makes the call on a native stream. It holds only until the program's call returns."""

    def __init__(self, gpu: Gpu, issue: Callable[[int], None], waits: bool) -> None:
        self._gpu, self.issue = gpu, issue
        self.waits = waits  # Whether it may wait for the device, which a recording cannot.
        self.graph: Graph | None = None
        self.can_nest = False  # Whether the graph can be a child of another.
        self._is_instantiated = False

    def record(self) -> None:
        gpu = self._gpu
        stream = gpu.call(cu.cuStreamCreate, _NON_BLOCKING)
        try:
            gpu.call(cu.cuStreamBeginCapture, stream, _RELAXED)
            try:
                self.issue(int(stream))
            finally:
                graph = Graph(gpu.context(), int(gpu.call(cu.cuStreamEndCapture, stream)))
        finally:
            gpu.dispose(cu.cuStreamDestroy, stream)
        _, count = gpu.call(cu.cuGraphGetNodes, graph.handle)
        nodes, _ = gpu.call(cu.cuGraphGetNodes, graph.handle, count)
        types = [gpu.call(cu.cuGraphNodeGetType, node) for node in nodes]
        self.graph, self.can_nest = graph, not any(each in _ONLY_AT_THE_TOP for each in types)

    def executable(self) -> Graph:
        if self.graph is None:
            self.record()
        assert self.graph is not None
        if not self._is_instantiated:
            self.graph.instantiate()
            self._is_instantiated = True
        return self.graph

    def add_to(self, parent: Graph, after: list[int]) -> int:
        """A new node of `parent`, which holds a copy of the recording."""
        assert self.graph is not None
        nodes = [cu.CUgraphNode(node) for node in set(after)]
        add = cu.cuGraphAddChildGraphNode
        return int(self._gpu.call(add, parent.handle, nodes, len(nodes), self.graph.handle))
