"""A graph as a picture, drawn in rows so that it needs no Graphviz."""

from __future__ import annotations

from collections.abc import Container
from html import escape

from anyhip.graph.drawing.labels import details, summary
from anyhip.graph.model import Graph, Node
from anyhip.graph.work import NodeType

_WIDTH, _HEIGHT, _GAP = 150, 38, 26
_MOST_NODES, _MOST_LETTERS = 200, 22
_COLOURS = {
    NodeType.KERNEL: "#cfe3fa",
    NodeType.MEMCPY: "#d3efd0",
    NodeType.MEMSET: "#d3efd0",
    NodeType.MEM_ALLOC: "#fbe6c2",
    NodeType.MEM_FREE: "#fbe6c2",
}


def to_svg(graph: Graph, disabled: Container[Node] = ()) -> str:
    """A large graph is cut off after its first nodes. Hovering shows a node's parameters."""
    with graph.lock:
        ordered = graph.ordered()
        cells = _arrange(ordered[:_MOST_NODES])
        edges = [(parent, node) for node in cells for parent in node.parents]
    width = _corner(max((column for column, _ in cells.values()), default=0) + 1, 0)[0] + _GAP
    height = _corner(0, max((row for _, row in cells.values()), default=-1) + 1)[1]
    parts = [_arrow(cells[parent], cells[node]) for parent, node in edges]
    parts += [_box(node, *_corner(*cell), node in disabled) for node, cell in cells.items()]
    if len(ordered) > len(cells):
        more = f"and {len(ordered) - len(cells)} more nodes"
        parts.append(f'<text x="{_GAP + _WIDTH // 2}" y="{height - 8}" fill="gray">{more}</text>')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="sans-serif" font-size="12" text-anchor="middle">'
        f"{''.join(parts)}</svg>"
    )


def _arrange(nodes: list[Node]) -> dict[Node, tuple[int, int]]:
    """Each node's column and row: below all its parents, and under the leftmost if that is free."""
    cells: dict[Node, tuple[int, int]] = {}
    taken: set[tuple[int, int]] = set()
    for node in nodes:
        above = [cells[parent] for parent in node.parents]
        column = min((column for column, _ in above), default=0)
        row = max((row + 1 for _, row in above), default=0)
        while (column, row) in taken:
            column += 1
        cells[node] = column, row
        taken.add((column, row))
    return cells


def _corner(column: int, row: int) -> tuple[int, int]:
    return _GAP + column * (_WIDTH + _GAP), _GAP + row * (_HEIGHT + _GAP)


def _arrow(start: tuple[int, int], end: tuple[int, int]) -> str:
    (x1, y1), (x2, y2) = _corner(*start), _corner(*end)
    x1, y1, x2 = x1 + _WIDTH // 2, y1 + _HEIGHT, x2 + _WIDTH // 2
    bow = _WIDTH * 3 // 4 if x1 == x2 and end[1] > start[1] + 1 else 0  # Around the nodes between.
    curve = f"M{x1} {y1}C{x1 + bow} {y1 + _GAP} {x2 + bow} {y2 - _GAP} {x2} {y2 - 6}"
    return (
        f'<path d="{curve}" fill="none" stroke="gray"/><path d="M{x2} {y2}l-4 -7h8z" fill="gray"/>'
    )


def _box(node: Node, x: int, y: int, is_disabled: bool) -> str:
    work = node.work
    kind, name = work.type.name.lower().replace("_", " "), summary(work)
    hint = escape("\n".join([f"{kind} {name}", *details(work)]))
    if len(name) > _MOST_LETTERS:
        name = name[: _MOST_LETTERS - 1] + "…"
    middle = x + _WIDTH // 2
    return (
        f'<g opacity="{0.35 if is_disabled else 1}"><title>{hint}</title>'
        f'<rect x="{x}" y="{y}" width="{_WIDTH}" height="{_HEIGHT}" rx="6" stroke="gray" '
        f'fill="{_COLOURS.get(work.type, "#e8e8e8")}"/>'
        f'<text x="{middle}" y="{y + (15 if name else 23)}" fill="#555">{kind}</text>'
        f'<text x="{middle}" y="{y + 31}" fill="black">{escape(name)}</text></g>'
    )
