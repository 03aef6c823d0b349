"""Metadata, of which debug information is the most. A node is text until it is asked for."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_REFERENCE = re.compile(r"!\d+")
_KIND = re.compile(r"(?:distinct )?!(\w*)")
_FIELD = re.compile(r'(\w+): ("[^"]*"|!\w+\([^)]*\)|[^,)]*)')
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|\\)")


def unquote(text: str) -> str:
    """The characters of an LLVM string literal."""
    raw = _ESCAPE.sub(
        lambda m: b"\\" if m[1] == b"\\" else bytes([int(m[1], 16)]), text[1:-1].encode()
    )
    return raw.decode(errors="replace")


class Node(NamedTuple):
    """A debug node such as `DISubprogram`. Fields hold text: `!7`, `"name"` or `32`."""

    kind: str
    fields: dict[str, str]

    def __getattr__(self, field: str) -> str:
        return self.fields.get(field, "")

    def text(self, field: str) -> str:
        return unquote(self.fields.get(field, '""'))

    def number(self, field: str) -> int:
        value = self.fields.get(field, "")
        return int(value) if value.isdigit() else 0


class Metadata:
    def __init__(self) -> None:
        self.nodes: dict[str, str] = {}  # By reference: "!7".
        self.named: dict[str, str] = {}

    def add(self, text: str) -> str:
        """Returns the new node's reference."""
        number = len(self.nodes)
        while f"!{number}" in self.nodes:
            number += 1
        self.nodes[f"!{number}"] = text
        return f"!{number}"

    def node(self, reference: str) -> Node:
        """An absent or null node has no kind and no fields."""
        text = self.nodes.get(reference, "!")
        kind = _KIND.match(text)
        return Node(kind[1] if kind else "", dict(_FIELD.findall(text)))

    def items(self, reference: str) -> list[str]:
        """The references in a list, with "null" for each gap."""
        inner = (self.nodes.get(reference) or self.named.get(reference, "!{}")).partition("{")[2][
            :-1
        ]
        return inner.split(", ") if inner else []

    def used_by(self, texts: Iterable[str]) -> Iterator[str]:
        """The definitions of the nodes that these texts name, directly or not."""
        pending = [*texts, *self.named.values()]
        seen = set()
        while pending:
            for reference in _REFERENCE.findall(pending.pop()):
                if reference not in seen and reference in self.nodes:
                    seen.add(reference)
                    pending.append(self.nodes[reference])
                    yield f"{reference} = {self.nodes[reference]}"

    def location(self, reference: str) -> str:
        """`file:line` of a location, or of a function or a variable that is declared there."""
        node = self.node(reference)
        while not node.number("line") and node.inlinedAt:
            node = self.node(node.inlinedAt)
        scope = node if node.file else self.node(node.scope)
        file = self.node(scope.file).text("filename") or "<unknown>"
        return f"{file}:{node.number('line') or scope.number('line')}"

    def keep_only_lines(self) -> None:
        """Forget types and variables. Locations stay, but no back end writes them out."""
        for reference, text in self.nodes.items():
            if text.startswith("distinct !DICompileUnit("):
                node = self.node(reference)
                fields = f"language: {node.language}, file: {node.file}, emissionKind: NoDebug"
            elif text.startswith("distinct !DISubprogram("):
                node = self.node(reference)
                kept = [f"{f}: {v}" for f in ("name", "file", "line") if (v := node.fields.get(f))]
                kept += ["type: !DISubroutineType(types: !{})", "spFlags: DISPFlagDefinition"]
                fields = ", ".join([*kept, f"unit: {node.unit}"])
            else:
                continue
            self.nodes[reference] = f"distinct !{node.kind}({fields})"
