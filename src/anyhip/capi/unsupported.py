"""Which calls have a handler. Run as a module, it prints the manual's page on the rest."""

from __future__ import annotations

from anyhip.capi.bridge import calls
from anyhip.capi.signatures import SIGNATURES

_INTRODUCTION = """# Unsupported calls

These calls are declared and exported, but return `hipErrorNotSupported`, `cudaErrorNotSupported` or
`CUDA_ERROR_NOT_SUPPORTED`; NVRTC's return `NVRTC_ERROR_INTERNAL_ERROR`. This page is the output of
`python -m anyhip.capi.unsupported`.
"""


def unsupported() -> dict[str, list[str]]:
    """The calls that return "not supported", by family."""
    missing: dict[str, list[str]] = {}
    for number, (name, _, kind, _, _, handlers) in enumerate(SIGNATURES):
        if kind != "native" and not name.endswith("_spt") and calls.find_handler(number) is None:
            missing.setdefault(handlers[0].split(".")[-2].replace("_", " "), []).append(name)
    return missing


def as_markdown() -> str:
    families = sorted(unsupported().items())
    rows = (f"| {family} | `{'`, `'.join(names)}` |" for family, names in families)
    return "\n".join([_INTRODUCTION, "| Family | Calls |", "|---|---|", *rows])


if __name__ == "__main__":
    print(as_markdown())
