"""Turns the table into headers, entry points and Python modules.

The build loads this package on its own, so it imports nothing else of anyhip.
"""

from pathlib import Path

from . import cuda, driver_names, entries, headers, python, signatures, versioned
from .table import read


def generate(package: Path) -> list[Path]:
    """Write what the table implies under the anyhip folder, leaving unchanged files untouched."""
    table = read(package)
    structs = python.Structs(table)
    texts = {
        **{f"compiler/include/{name}": text for name, text in headers.files(table).items()},
        **{f"compiler/include/{name}": text for name, text in cuda.files(table).items()},
        "capi/shim/entries.inc": entries.source(table),
        "capi/shim/versioned/cuda_1.c": driver_names.source(table),
        **versioned.files(table, versioned.read_versions(package)),
        **python.modules(table, structs),
        "capi/signatures.py": signatures.module(table, structs),
    }
    for name, text in texts.items():
        path = package / name
        if not path.exists() or path.read_text() != text:
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)
    return [package / name for name in texts]
