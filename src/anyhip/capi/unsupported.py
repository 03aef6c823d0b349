"""Which calls have a handler. Run as a module, it prints the manual's table of the rest."""

from __future__ import annotations

from anyhip.capi.bridge import calls
from anyhip.capi.signatures import SIGNATURES


def unsupported() -> dict[str, list[str]]:
    """The calls that return `hipErrorNotSupported`, by family."""
    missing: dict[str, list[str]] = {}
    for number, (name, family, _, _) in enumerate(SIGNATURES):
        if family and not name.endswith("_spt") and calls.find_handler(number) is None:
            missing.setdefault(family, []).append(name)
    return missing


def as_markdown() -> str:
    families = sorted(unsupported().items())
    rows = (f"| {family} | `{'`, `'.join(names)}` |" for family, names in families)
    return "\n".join(["| Family | Calls |", "|---|---|", *rows])


if __name__ == "__main__":
    print(as_markdown())
