"""Building, changing and showing graphs from Python."""

import xml.etree.ElementTree as ElementTree

import pytest
from support import held

import anyhip as hip
from anyhip import Status
from anyhip.graph import model
from anyhip.graph.drawing.dot import to_dot
from anyhip.graph.executable import Executable
from anyhip.graph.work import EMPTY


def logging_graph(log, names):
    """A graph of unconnected host functions, and its nodes."""
    graph = hip.Graph()
    for name in names:
        with graph.add():
            hip.current_stream().call(log.append, name)
    return graph, graph.nodes


def test_edges_decide_the_order(stream):
    log = []
    graph, (a, b, c) = logging_graph(log, "abc")
    graph.connect(c, b)
    graph.connect(b, a)
    graph.launch()
    graph.disconnect(c, b)
    graph.connect(a, c)
    graph.launch()
    graph.remove(c)
    graph.launch()
    stream.synchronize()
    assert "".join(log) == "cba" + "bac" + "ba"


def test_refused_edits_change_nothing(stream):
    log = []
    graph, (a, b, gone) = logging_graph(log, "abc")
    _, (foreign,) = logging_graph(log, "x")
    graph.connect(a, b)
    graph.remove(gone)
    for edit, nodes, reason in [
        (graph.connect, (b, a), "cycle"),
        (graph.connect, (a, a), "cycle"),
        (graph.connect, (a, b), "already"),
        (graph.connect, (a, foreign), "another graph"),
        (graph.connect, (a, gone), "destroyed"),
        (graph.disconnect, (b, a), "does not depend"),
        (graph.remove, (gone,), "destroyed"),
    ]:
        with pytest.raises(hip.InvalidValueError, match=reason):
            edit(*nodes)
    with pytest.raises(TypeError):
        graph.connect(a, "b")
    with pytest.raises(KeyError), graph.add(after=b):
        hip.current_stream().call(log.append, "undone")
        hip.zeros(4)
        raise KeyError
    graph.clone().launch()
    stream.synchronize()
    assert log == ["a", "b"]


def test_changes_affect_only_later_launches(stream, kernels):  # GRAPH-12
    x = hip.zeros(1, "i4")
    with stream.capture() as graph:
        kernels.add[1, 1](x, 1)
        kernels.add[1, 1](x, 1000)
    first, second = graph.nodes
    with held(stream):
        graph.launch()
        second.enabled = False
        with first.replace():
            kernels.add[1, 1](x, 10)
        graph.launch()
        with stream.capture(update=graph):
            kernels.add[1, 1](x, 100)
            kernels.add[1, 1](x, 20000)
        graph.launch()
        second.enabled = True
        graph.launch()
    assert x.numpy() == 1001 + 10 + 100 + 20100


def test_illegal_update_leaves_the_graph_as_it_was(stream, kernels):  # GRAPH-13
    x = hip.zeros(1, "i4")
    with stream.capture() as graph:
        kernels.add[1, 1](x, 1)
        kernels.add[1, 1](x, 2)
    for second in lambda: None, lambda: x.fill(0):
        with pytest.raises(hip.Error) as caught, stream.capture(update=graph):
            kernels.add[1, 1](x, 100)
            second()
        assert caught.value.status == Status.hipErrorGraphExecUpdateFailure
    with pytest.raises(hip.InvalidValueError), graph.nodes[0].replace():
        x.fill(0)
    graph.launch()
    assert x.numpy() == 3


def test_clone_is_independent(stream, kernels):
    x = hip.zeros(1, "i4")
    with stream.capture() as graph:
        kernels.add[1, 1](x, 1)
    clone = graph.clone()
    with clone.nodes[0].replace():
        kernels.add[1, 1](x, 10)
    graph.launch()
    del graph
    clone.launch()
    assert x.numpy() == 11


def test_event_nodes_hold_up_exactly_their_descendants(stream, kernels):
    x = hip.zeros(2, "i4")
    outside, early, late = hip.Event(), hip.Event(), hip.Event()
    graph = hip.Graph()
    with graph.add() as root:
        kernels.put[1, 1](x, 1)
    with graph.add(after=[*root, graph.add_wait(outside)]) as waiting:
        kernels.add[1, 2](x, 10)
    graph.add_record(early, after=root)
    graph.add_record(late, after=waiting)
    other = hip.Stream(blocking=False)
    with held(other):
        outside.record(other)
        graph.launch()
        early.synchronize()
        assert not late.query()
        assert not stream.query()
    assert x.numpy().tolist() == [11, 10]
    late.synchronize()


def test_many_event_nodes_need_few_streams(device, stream):
    graph = hip.Graph()
    events = [hip.Event() for _ in range(200)]
    for event in events:
        graph.add_record(event)
    before = len(device.streams())
    graph.launch()
    stream.synchronize()
    assert len(device.streams()) - before <= 16
    assert all(event.query() for event in events)


def test_pictures_show_every_node(stream, kernels):
    x = hip.zeros(4, "i4")
    with stream.capture() as graph:
        kernels.put[1, 4](x, 1)
        hip.array(x)
    dot = graph.dot()
    assert dot.startswith("digraph")
    assert dot.count("->") == 3
    assert all(word in dot for word in ("KERNEL", "put", "MEM_ALLOC", "DtoD", "MEM_FREE"))
    picture = ElementTree.fromstring(graph._repr_svg_())
    assert len(picture.findall(".//{*}rect")) == 4
    ElementTree.fromstring(hip.Graph()._repr_svg_())


def test_kernel_names_stay_text_in_pictures(stream):
    source = "template <char C, class T> __global__ void k() {}"
    with stream.capture() as graph:
        hip.compile(source).kernel("""k<'"', int&>""")[1, 1]()
    ElementTree.fromstring(graph._repr_svg_())
    for line in graph.dot().splitlines():
        assert line.replace('\\"', "").count('"') in (0, 2)


def test_nothing_recurses_on_depth(stream):
    graph = model.Graph()
    nodes = [graph.add(EMPTY) for _ in range(20_000)]
    graph.connect(list(zip(nodes[1:], nodes, strict=False)))
    assert graph.clone().ordered()[0].parents == {}
    Executable(graph).launch(stream._core)
    graph.connect([(nodes[0], nodes[-1])])
    with pytest.raises(hip.InvalidValueError, match="cycle"):
        Executable(graph)
    graph.destroy()

    inner = outer = model.Graph()
    for _ in range(3000):
        inner = inner.add_child(model.Graph()).work.value
    Executable(outer.clone()).launch(stream._core)
    assert to_dot(outer).count("subgraph") == 3001
    outer.destroy()
