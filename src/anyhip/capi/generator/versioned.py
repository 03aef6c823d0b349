"""The libraries that clients built against ROCm 6 or 7 load: their sources and version scripts.

Each has AMD's soname and symbol versions, and only jumps through anyhip's dispatch tables.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from .headers import NOTICE
from .table import Table

RELEASES = 6, 7
NAMES = "amdhip64", "hiprtc"
# Names that AMD's libraries give to other calls than anyhip's own library does.
_EXPORTED_FOR = {
    "hipGetDeviceProperties": "hipGetDevicePropertiesR0000",
    "hipGetDevicePropertiesR0600": "hipGetDeviceProperties",
    "hipChooseDevice": "hipChooseDeviceR0000",
    "hipChooseDeviceR0600": "hipChooseDevice",
}
_PROLOGUE = f"""// {NOTICE}
#include <hip/hip_api_trace.h>

#define HIDDEN __attribute__((used, visibility("hidden")))
HIDDEN const void *runtime_slots, *compiler_slots;

__attribute__((constructor)) static void find_tables() {{
  const auto keep = [](const anyhipTables* all, void*) {{
    runtime_slots = all->runtime, compiler_slots = all->compiler;
  }};
  anyhipRegisterTracer(keep, nullptr);
}}

#define JUMP(name, table, offset) \\
  __asm__(".text\\n.globl " #name "\\n.type " #name ", @function\\n" #name ":\\n" \\
          "mov " #table "(%rip), %r11\\njmp *" #offset "(%r11)");"""


def read_versions(package: Path) -> dict[str, list[str]]:
    """The symbols of each version, the oldest first."""
    text = (package / "capi/table/symbol_versions.txt").read_text()
    blocks = (block.split() for block in text.split("\n\n")[1:])
    return {version: symbols for version, *symbols in blocks}


def _source(table: Table, symbols: list[str], release: int) -> Iterator[str]:
    places = {
        call.name: f"{name}, {8 + 8 * index}"
        for name, dispatch in zip(
            ("runtime_slots", "compiler_slots"), table.dispatches, strict=False
        )
        for index, call in enumerate(dispatch.slots)
    }
    yield _PROLOGUE
    for symbol in symbols:
        call = _EXPORTED_FOR.get(symbol) or re.sub(r"_Z\d+(\w+Kernel)P.*", r"\1", symbol)
        yield f"JUMP({symbol}, {places.get(f'{call}R0{release}00') or places[call]})"


def files(table: Table, versions: dict[str, list[str]]) -> dict[str, str]:
    runtime = [symbol for symbols in versions.values() for symbol in symbols]
    rtc = [name for name in table.calls if name.startswith("hiprtc")]
    nodes = [
        f"{version} {{ global: {'; '.join(symbols)}; }};" for version, symbols in versions.items()
    ]
    texts = {"amdhip64.map": "\n".join([*nodes, ""])}
    for release in RELEASES:
        for name, symbols in zip(NAMES, (runtime, rtc), strict=True):
            texts[f"{name}_{release}.cpp"] = "\n".join([*_source(table, symbols, release), ""])
    return {f"capi/shim/versioned/{name}": text for name, text in texts.items()}
