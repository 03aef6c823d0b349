"""Turns the libraries' table into headers and entry points.

The build loads this package on its own, so it imports nothing else of anyhip.
"""

from pathlib import Path

from . import jumps
from .table import TABLES, Function, Library, read

_NOTICE = "/* Generated from anyhip's table of maths libraries. Do not edit. */\n"
_VENDORS = "cuda", "hip"


def libraries() -> list[Library]:
    found = (
        read(path.stem, vendor) for path in sorted(TABLES.glob("*.api")) for vendor in _VENDORS
    )
    return [library for library in found if library.headers]


def generate(package: Path) -> list[Path]:
    """Write what the table implies under the anyhip folder, leaving unchanged files untouched."""
    texts = {"capi/shim/libraries.inc": _NOTICE}
    texts["compiler/include/anyhip/random/jumps.h"] = _NOTICE + jumps.header()
    for library in libraries():
        main, *others = library.headers
        texts[f"compiler/include/{main}"] = _header(library)
        for other in others:
            texts[f"compiler/include/{other}"] = f"{_NOTICE}#pragma once\n#include <{main}>\n"
        for function in library.functions.values():
            texts["capi/shim/libraries.inc"] += _entry_point(library, function)
    for name, text in texts.items():
        path = package / name
        if not path.exists() or path.read_text() != text:
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)
    return [package / name for name in texts]


def _header(library: Library) -> str:
    lines = [_NOTICE + "#pragma once", *(f"#include <{name}>" for name in library.includes)]
    # Programs ask the vendors' include guards whether a header has been included.
    lines += [f"#define {name[:-2].upper()}_H_" for name in library.headers if "/" not in name]
    lines += ["#ifdef __cplusplus", 'extern "C" {', "#endif", *library.declarations]
    for function in library.functions.values():
        lines += _prototypes(function)
    lines += ["#ifdef __cplusplus", "}", *library.overloads, "#endif", ""]
    return "\n".join(lines)


def _prototypes(function: Function) -> list[str]:
    if function.parameters is None:
        return []
    parameters = ", ".join(each.declaration for each in function.parameters) or "void"
    label = f' __asm__("{function.symbol}")' * (function.symbol != function.name)
    names = dict.fromkeys([function.name, function.nvidia_name or function.name])
    lines = [f"{function.result} {name}({parameters}){label};" for name in names]
    # C has no such types.
    needs_cpp = "__half" in parameters or "__nv_bfloat16" in parameters
    return ["#ifdef __cplusplus", *lines, "#endif"] if needs_cpp else lines


def _entry_point(library: Library, function: Function) -> str:
    """It takes each integer or pointer as a whole word, and Python cuts that to its size."""
    types = [each.type if each.is_real else "Word" for each in function.parameters or ()]
    parameters = ", ".join(f"{kind} a{index}" for index, kind in enumerate(types))
    words = "".join(
        f"a{index}, " if kind == "Word" else f"bits(a{index}), " for index, kind in enumerate(types)
    )
    refusal = library.status("unready") if function.result == library.status_type else 0
    name = f"{library.family} {library.vendor} {function.name}"
    return (
        f"Word {function.symbol}({parameters}) {{ const Word words[] = {{{words}0}};"
        f' return call_library("{name}", words, {refusal}); }}\n'
    )
