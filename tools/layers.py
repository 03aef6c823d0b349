"""import-linter's layers contract, over the imports in Cython files too."""

import re
from collections.abc import Iterator
from pathlib import Path

from grimp import ImportGraph
from importlinter import ContractCheck
from importlinter.contracts.layers import LayersContract

from tools.build_inputs import PACKAGE, SOURCE

_IMPORT = re.compile(
    r"^ *(?:from +(?P<package>[\w.]+) +)?c?import +(?P<names>\([^)]*\)|[^#\n]*)", re.MULTILINE
)


class Layers(LayersContract):
    def check(self, graph: ImportGraph, verbose: bool) -> ContractCheck:
        files = [*PACKAGE.rglob("*.pyx"), *PACKAGE.rglob("*.pxd")]
        for path in files:
            graph.add_module(_module(path))
        # grimp has dropped, or taken for its package, each import of a .pyx in a .py file.
        for path in [*files, *PACKAGE.rglob("*.py")]:
            for number, line, name in _imports(path):
                imported = name if name in graph.modules else name.rpartition(".")[0]
                if imported in graph.modules and imported != _module(path):
                    graph.add_import(
                        importer=_module(path),
                        imported=imported,
                        line_number=number,
                        line_contents=line,
                    )
        return super().check(graph, verbose)


def _module(path: Path) -> str:
    return ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__")


def _imports(path: Path) -> Iterator[tuple[int, str, str]]:
    """The number and text of the line, and the dotted name, of all that a file imports."""
    text = path.read_text()
    for found in _IMPORT.finditer(text):
        package = found["package"] or ""
        if dots := len(package) - len(package.lstrip(".")):
            above = path.relative_to(SOURCE).parts[:-dots]
            package = ".".join([*above, package[dots:]]).rstrip(".")
        number = text.count("\n", 0, found.start()) + 1
        for item in filter(str.strip, found["names"].strip("()").split(",")):
            yield number, found[0].strip(), f"{package}.{item.split()[0]}".lstrip(".")
