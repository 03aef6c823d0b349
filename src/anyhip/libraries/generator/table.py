"""Reads one library's table as one vendor sees it. table/README.md gives the notation."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

TABLES = Path(__file__).parents[1] / "table"

_CHOICE = re.compile(r"([\w@$./-]+)\|([\w@$./-]+)")
_CALL = re.compile(
    r"(?:(?P<letters>[SDCZH]+) )?(?P<result>[^(]*[ *])?(?P<name>\S+)\((?P<list>.*)\)"
)
_PARAMETER = re.compile(r"(?P<type>.*?) ?(?P<name>\w+)(?P<array>\[\])?")
_TEMPLATE = re.compile(r"\?|\{(.*?)\}")
# What `T` and `R` stand for under each letter: the element, and its real part.
_ELEMENTS = {
    "S": ("float", "float"),
    "D": ("double", "double"),
    "C": ("cuComplex|hipComplex", "float"),
    "Z": ("cuDoubleComplex|hipDoubleComplex", "double"),
    "H": ("__half|hipblasHalf", "__half|hipblasHalf"),
}


class Parameter(NamedTuple):
    name: str
    declaration: str
    type: str  # Without `const`, stars and brackets.
    pointers: int  # How many stars and brackets it has.

    @property
    def is_real(self) -> bool:
        return not self.pointers and self.type in ("float", "double")


class Function(NamedTuple):
    name: str
    key: str  # The name without the vendor's prefix, which twins have in common.
    symbol: str  # What we export.
    nvidia_name: str  # What NVIDIA's library exports. Empty for HIP's.
    result: str
    parameters: tuple[Parameter, ...] | None  # None if it is only exported.
    handler: str  # Such as "blas.level3.gemm". Empty if it is not supported.
    takes_pageable: bool = False


@dataclass
class Library:
    family: str
    vendor: str
    prefixes: tuple[str, str] = ("", "")  # Of functions, and of constants.
    headers: list[str] = field(default_factory=list)  # Empty if this vendor has no such library.
    includes: list[str] = field(default_factory=list)
    declarations: list[str] = field(default_factory=list)
    overloads: list[str] = field(default_factory=list)
    functions: dict[str, Function] = field(default_factory=dict)
    # By type, each member's value. Members go by the name that both vendors have in common.
    enums: dict[str, dict[str, int]] = field(default_factory=dict)
    handles: dict[str, str] = field(default_factory=dict)  # The kind of object, by type.
    macros: dict[str, str] = field(default_factory=dict)
    status_type: str = ""
    errors: dict[str, str] = field(default_factory=dict)  # The status for each kind of failure.
    nvidia: list[str] = field(default_factory=list)  # Its name for pathfinder, and its marks.

    def status(self, failure: str) -> int:
        """The value of the status for a kind of failure, or of the status with this name."""
        statuses = self.enums[self.status_type]
        name = failure if failure in statuses else self.errors.get(failure, self.errors["invalid"])
        return statuses[name]


@cache
def read(family: str, vendor: str) -> Library:
    reader = _Reader(Library(family, vendor))
    text = re.sub(r"(?m)^ *#.*\n", "", (TABLES / f"{family}.api").read_text())
    for line in filter(None, re.sub(r"\n +", " ", text).splitlines()):
        only, line = line.split(": ", 1) if line.startswith(("cuda: ", "hip: ")) else (vendor, line)
        if only == vendor:
            reader.add(line)
    return reader.library


class _Reader:
    def __init__(self, library: Library) -> None:
        self.library = library
        self.module = self.short_prefix = ""
        self.forms: list[str] = []

    def expand(self, text: str) -> str:
        library = self.library
        text = re.sub(r"\b[A-Z]\w+\b", lambda word: library.macros.get(word[0], word[0]), text)
        text = _CHOICE.sub(r"\1" if library.vendor == "cuda" else r"\2", text)
        return text.replace("@", library.prefixes[0]).replace("$", library.prefixes[1])

    def add(self, line: str) -> None:
        library = self.library
        keyword, _, rest = line.partition(" ")
        text = self.expand(rest)
        words = text.split()
        match keyword:
            case "prefixes":
                library.prefixes = words[0], words[1]
                self.short_prefix = words[-1] if len(words) > 2 else words[0]
            case "headers" | "includes" | "nvidia":
                getattr(library, keyword).extend(words)
            case "uses":
                other = read(words[0], library.vendor)
                library.includes.append(other.headers[0])
                library.enums |= other.enums
                library.handles |= other.handles
                library.macros |= other.macros
                library.status_type, library.errors = other.status_type, other.errors
            case "let":
                name, _, meaning = rest.partition(" = ")
                library.macros[name] = self.expand(meaning)
            case "text":
                library.declarations.append(text)
            case "overload":
                library.overloads.append(text)
            case "enum" | "flags":
                self.add_enum(words[0], words[1:], keyword == "enum")
            case "handle":
                name, _, *target, _, kind = words
                library.declarations.append(f"typedef {' '.join(target)} {name};")
                library.handles[name] = kind
            case "errors":
                library.status_type = words[0]
                library.errors = dict(word.split("=") for word in words[1:])
            case "in":
                self.module, *self.forms = words
            case "exported":
                for name in words:
                    library.functions[name] = Function(
                        name, name, name, "", library.status_type, None, ""
                    )
            case _:
                self.add_calls(line)

    def add_enum(self, name: str, members: list[str], has_names: bool) -> None:
        values, lines, value = {}, [], -1
        for member in members:
            member, _, common = member.partition(":")
            member, _, given = member.partition("=")
            value = int(given, 0) if given else value + 1
            values[common or member.removeprefix(self.library.prefixes[1] + "_")] = value
            lines.append(f"  {member} = {value},\n")
        self.library.declarations.append(f"typedef enum {{\n{''.join(lines)}}} {name};")
        if has_names:
            self.library.enums[name] = values

    def add_calls(self, line: str) -> None:
        line, _, handler = line.partition(" = ")
        call = _CALL.fullmatch(line)
        if call is None:
            raise ValueError(f"{self.library.family}.api: cannot read {line!r}")
        handler = handler or _TEMPLATE.sub("", call["name"]).removeprefix("@")
        if handler != "none" and "." not in handler:
            handler = f"{self.module}.{handler}"
        result = self.expand(call["result"] or self.library.status_type).strip()
        for index, letter in enumerate(call["letters"] or [""]):
            name = self.expand(_instance(call["name"], index, letter))
            text = self.expand(call["list"])
            for mark, element in zip("TR", _ELEMENTS.get(letter, ()), strict=False):
                text = re.sub(rf"\b{mark}\b", element, text)
            text = self.expand(text)
            self.add_call(name, "", result, text, handler)
            if "short" in self.forms:
                short = name.replace(self.library.prefixes[0], self.short_prefix)
                self.add_call(short, "", result, text, handler)
            if "64" in self.forms:
                wide = re.sub(r"\bint\b", "int64_t", text)
                self.add_call(name, "_64", result, wide, handler)

    def add_call(self, stem: str, suffix: str, result: str, text: str, handler: str) -> None:
        name, is_cuda = stem + suffix, self.library.vendor == "cuda"
        self.library.functions[name] = Function(
            name,
            name.removeprefix(self.library.prefixes[0]).removeprefix(self.short_prefix),
            # NVIDIA's own library may be in the process too, and must not find ours.
            f"anyhip_{name}" if is_cuda else name,
            (stem + "_v2" * ("v2" in self.forms) + suffix) * is_cuda,
            result,
            tuple(_parameter(each) for each in text.split(", ") if each),
            "" if handler == "none" else handler,
            "anywhere" in self.forms,
        )


def _instance(name: str, index: int, letter: str) -> str:
    return _TEMPLATE.sub(lambda found: found[1].split(",")[index] if found[1] else letter, name)


@cache
def _parameter(declaration: str) -> Parameter:
    found = _PARAMETER.fullmatch(declaration)
    assert found is not None, declaration
    bare = " ".join(re.sub(r"\bconst\b|\*", " ", found["type"]).split())
    pointers = declaration.count("*") + bool(found["array"])
    if bare.endswith("Complex") and not pointers:
        # Handlers get the real part, which is first in its register. No real may follow it.
        bare = "double" if "Double" in bare else "float"
    return Parameter(found["name"], declaration, bare, pointers)
