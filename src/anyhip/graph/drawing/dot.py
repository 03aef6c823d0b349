"""Graphs in Graphviz's language (GRAPH-15)."""

from __future__ import annotations

from collections.abc import Container

from anyhip.graph.drawing.labels import details, summary
from anyhip.graph.model import Graph
from anyhip.graph.work import NodeType


def to_dot(root: Graph, detailed: Container[NodeType] = ()) -> str:
    """One cluster for the graph, and one for each child graph. Some types show parameters."""
    lines = ["digraph anyhip {", "  node [shape=box, style=rounded];"]
    numbers = {graph: number for number, graph in enumerate(root.family())}
    for graph, number in numbers.items():
        lines += [f"  subgraph cluster_{number} {{", f'    label="graph {number}";']
        with graph.lock:
            for node in graph.nodes:
                work = node.work
                label = [work.type.name, summary(work)]
                if work.type is NodeType.GRAPH:
                    label.append(f"runs graph {numbers.get(work.value)}")
                if work.type in detailed:
                    label += details(work)
                text = "\\n".join(_escape(line) for line in label if line)
                lines.append(f'    n{node.number} [label="{text}"];')
            lines += [f"    n{one.number} -> n{other.number};" for one, other in graph.edges()]
        lines.append("  }")
    return "\n".join([*lines, "}", ""])


def _escape(text: str) -> str:
    printable = "".join(each if each.isprintable() else " " for each in text)
    return printable.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
