"""Graphs, their edges and their executables."""

from __future__ import annotations

from anyhip.base.errors import Error, InvalidValueError, NotSupportedError, Status
from anyhip.capi import abi
from anyhip.capi.bridge import handles, raw
from anyhip.capi.bridge.errors import Failure
from anyhip.capi.convert.node_lists import read_handles, write_nodes
from anyhip.graph.drawing.dot import to_dot
from anyhip.graph.executable import Executable
from anyhip.graph.model import Edge, Graph, Node
from anyhip.graph.snapshot import UpdateError
from anyhip.graph.work import NodeType
from anyhip.runtime.stream import Stream

_AUTO_FREE = abi.hipGraphInstantiateFlagAutoFreeOnLaunch
_UPLOAD = abi.hipGraphInstantiateFlagUpload
_PRIORITIES = abi.hipGraphInstantiateFlagUseNodePriority
_DOT_DETAILS = {
    abi.hipGraphDebugDotFlagsVerbose: list(NodeType),
    abi.hipGraphDebugDotFlagsKernelNodeParams: [NodeType.KERNEL],
    abi.hipGraphDebugDotFlagsMemcpyNodeParams: [NodeType.MEMCPY],
    abi.hipGraphDebugDotFlagsMemsetNodeParams: [NodeType.MEMSET],
    abi.hipGraphDebugDotFlagsHostNodeParams: [NodeType.HOST],
    abi.hipGraphDebugDotFlagsEventNodeParams: [NodeType.EVENT_RECORD, NodeType.EVENT_WAIT],
}


def hipGraphCreate(flags: int) -> Graph:
    if flags:
        raise InvalidValueError(f"a graph has no flags, but got {flags:#x}")
    return Graph()


def hipGraphDestroy(graph: Graph) -> None:
    if graph.captures:
        raise Error("the graph is still being captured", Status.hipErrorIllegalState)
    if graph.embedded:
        raise InvalidValueError("a child graph belongs to its node, and ends with it")
    graph.destroy()


def hipGraphClone(graph: Graph) -> Graph:
    return graph.clone()


def hipGraphNodeFindInClone(original: Node, clone: Graph) -> Node:
    return clone.find_copy(original)


def hipGraphDestroyNode(node: Node) -> None:
    node.graph.remove(node)


def hipGraphNodeGetType(node: Node) -> int:
    return node.work.type


def hipGraphDebugDotPrint(graph: Graph, path: str, flags: int) -> None:
    detailed = {kind for flag, kinds in _DOT_DETAILS.items() if flags & flag for kind in kinds}
    try:
        with open(path, "w", encoding="utf-8") as file:
            file.write(to_dot(graph, detailed))
    except OSError as error:
        raise Error(f"cannot write the graph: {error}", Status.hipErrorOperatingSystem) from None


# Edges


def hipGraphAddDependencies(graph: Graph, parents: int, children: int, count: int) -> None:
    graph.connect(_edges(graph, parents, children, count))


def hipGraphRemoveDependencies(graph: Graph, parents: int, children: int, count: int) -> None:
    graph.disconnect(_edges(graph, parents, children, count))


def _edges(graph: Graph, parents: int, children: int, count: int) -> list[Edge]:
    if count > len(graph.nodes) ** 2:
        raise InvalidValueError(f"a graph of {len(graph.nodes)} nodes cannot have {count} edges")
    return list(zip(read_handles(parents, count), read_handles(children, count), strict=True))


def hipGraphGetEdges(graph: Graph, parents: int, children: int, count: int) -> None:
    edges = graph.edges()
    write_nodes(
        count, (parents, [edge[0] for edge in edges]), (children, [edge[1] for edge in edges])
    )


def hipGraphGetNodes(graph: Graph, nodes: int, count: int) -> None:
    write_nodes(count, (nodes, list(graph.nodes)))


def hipGraphGetRootNodes(graph: Graph, nodes: int, count: int) -> None:
    write_nodes(count, (nodes, [node for node in list(graph.nodes) if not node.parents]))


def hipGraphNodeGetDependencies(node: Node, nodes: int, count: int) -> None:
    write_nodes(count, (nodes, list(node.parents)))


def hipGraphNodeGetDependentNodes(node: Node, nodes: int, count: int) -> None:
    write_nodes(count, (nodes, list(node.children)))


# Executables


def hipGraphInstantiate(graph: Graph, log: int, log_size: int) -> tuple[Executable, None]:
    try:
        return hipGraphInstantiateWithFlags(graph, 0), None
    except Error as error:
        if log and log_size:
            raw.write(log, str(error).encode()[: log_size - 1] + b"\0")
        raise


def hipGraphInstantiateWithFlags(graph: Graph, flags: int) -> Executable:
    if flags == abi.hipGraphInstantiateFlagDeviceLaunch:
        raise NotSupportedError("kernels cannot launch graphs")
    if flags & ~(_AUTO_FREE | _PRIORITIES):
        raise InvalidValueError(f"{flags:#x} is not a set of instantiation flags")
    executable = Executable(graph, auto_free=bool(flags & _AUTO_FREE))
    executable.flags = flags
    return executable


def hipGraphInstantiateWithParams(
    graph: Graph, params: abi.hipGraphInstantiateParams
) -> Executable:
    params.errNode_out, params.result_out = 0, abi.hipGraphInstantiateError
    if params.flags & _UPLOAD and params.flags & _PRIORITIES:
        raise InvalidValueError("an upload cannot be combined with node priorities")
    stream = handles.streams.get(params.uploadStream) if params.flags & _UPLOAD else None
    executable = hipGraphInstantiateWithFlags(graph, params.flags & ~_UPLOAD)
    if stream is not None:
        try:
            executable.upload(stream)
        except Error:
            executable.close()
            raise
    params.result_out = abi.hipGraphInstantiateSuccess
    return executable


def hipGraphExecGetFlags(executable: Executable) -> int:
    return executable.flags


def hipGraphLaunch(executable: Executable, stream: Stream) -> None:
    executable.launch(stream)


def hipGraphUpload(executable: Executable, stream: Stream) -> None:
    executable.upload(stream)


def hipGraphExecDestroy(executable: Executable) -> None:
    handles.execs.remove(executable)
    executable.close()


def hipGraphExecUpdate(executable: Executable, graph: Graph) -> tuple[None, int]:
    try:
        executable.update(graph)
    except UpdateError as error:
        raise Failure(error.status, error.node, error.difference, reason=error.args[0]) from None
    except Error as error:
        raise Failure(
            Status.hipErrorGraphExecUpdateFailure,
            None,
            abi.hipGraphExecUpdateError,
            reason=error.args[0],
        ) from None
    return None, abi.hipGraphExecUpdateSuccess


def hipGraphNodeSetEnabled(executable: Executable, node: Node, enabled: int) -> None:
    executable.set_enabled(node, bool(enabled))


def hipGraphNodeGetEnabled(executable: Executable, node: Node) -> int:
    return executable.is_enabled(node)
