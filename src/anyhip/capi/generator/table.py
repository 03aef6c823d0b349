"""Reads the table, whose format table/README.md describes."""

from __future__ import annotations

import ast
import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

MARKS = {"out", "zeroed", "optional", "raw", "implicit", "generic", "cuda_generic"}


class TableError(Exception):
    pass


@dataclass
class Entry:
    name: str
    family: str
    twins: list[str]


@dataclass
class Constant(Entry):
    value: str
    message: str = ""


@dataclass
class Enum(Entry):
    members: list[Constant]


@dataclass
class Typedef(Entry):
    type: str
    registry: str = ""  # set for a handle
    error: str = ""


@dataclass
class Field:
    name: str  # empty for an anonymous union
    type: str | Record
    count: int = 0  # of an array
    bits: int = 0


@dataclass
class Record(Entry):
    keyword: str
    fields: list[Field]


@dataclass
class Parameter:
    name: str
    type: str
    marks: set[str]
    default: str
    null_error: str
    error: str


@dataclass
class Callback(Entry):
    parameters: list[Parameter]


@dataclass
class Call(Entry):
    result: str
    all_parameters: list[Parameter]
    native: bool
    since: int
    per_thread: bool = False

    @property
    def parameters(self) -> list[Parameter]:
        """Those that C passes."""
        return [p for p in self.all_parameters if "implicit" not in p.marks]

    @property
    def has_default_stream(self) -> bool:
        return not self.native and any(p.type == "hipStream_t" for p in self.all_parameters)

    @property
    def handler(self) -> str:
        return self.name.removesuffix("_spt")


@dataclass
class Dispatch:
    name: str
    macro: str
    major: int
    digests: list[str]
    slots: list[Call] = field(default_factory=list)

    def digest(self, step: int) -> str:
        slots = [
            (call.name, call.result, [p.type for p in call.parameters])
            for call in self.slots
            if call.since <= step
        ]
        return hashlib.sha256(repr((self.major, step, slots)).encode()).hexdigest()[:12]

    def check(self) -> None:
        """Refuse any change of the slots that its version does not announce (TRACE-2, TRACE-3)."""
        steps = max(call.since for call in self.slots) + 1
        found = [self.digest(step) for step in range(steps)]
        if found != self.digests:
            raise TableError(
                f"{self.name} no longer matches its version. Mark new calls `since "
                f"{len(self.digests)}`; after any other change raise `major` and drop every "
                f"`since`. Its steps now give: {' '.join(found)}"
            )


Type = Enum | Typedef | Record | Callback


@dataclass
class Table:
    constants: list[Constant] = field(default_factory=list)
    types: dict[str, Type] = field(default_factory=dict)
    calls: list[Call] = field(default_factory=list)
    dispatches: list[Dispatch] = field(default_factory=list)

    @property
    def slots(self) -> list[Call]:
        """Every entry point. Its index here is its number in the shim and the bridge."""
        return [call for dispatch in self.dispatches for call in dispatch.slots]

    def enum(self, name: str) -> Enum:
        found = self.types[name]
        assert isinstance(found, Enum)
        return found

    def ordered_types(self) -> list[Type]:
        """Each type after those that it names."""
        done: dict[str, Type] = {}

        def visit(entry: Type) -> None:
            if entry.name not in done:
                for name in re.findall(r"\w+", " ".join(named_types(entry))):
                    if name in self.types:
                        visit(self.types[name])
                done[entry.name] = entry

        for entry in self.types.values():
            visit(entry)
        return list(done.values())


def named_types(entry: Type) -> Iterator[str]:
    if isinstance(entry, Typedef) and "struct " not in entry.type:
        yield entry.type
    elif isinstance(entry, Callback):
        yield from (parameter.type for parameter in entry.parameters)
    elif isinstance(entry, Record):
        for member in entry.fields:
            yield from [member.type] if isinstance(member.type, str) else named_types(member.type)


def read(package: Path) -> Table:
    table = Table()
    statuses = _statuses(package / "base/status.py")
    for path in sorted((package / "capi/table").glob("*.api")):
        text = re.sub(r"\n {6}(?=\S)", " ", re.sub(r"(?m)^#.*", "", path.read_text()))
        for block in re.findall(r"(?m)^\S.*(?:\n .*)*", text):
            head, *body = block.split("\n")
            try:
                _add(table, path.stem, head, [line[4:] for line in body], statuses)
            except (ValueError, KeyError) as error:
                raise TableError(f"{path.name}: cannot read `{head}`: {error}") from error
    _fill_slots(table)
    return table


def _statuses(path: Path) -> dict[str, int]:
    """The members of `Status`, read without importing the package that is being built."""
    classes = (node for node in ast.parse(path.read_text()).body if isinstance(node, ast.ClassDef))
    status = next(node for node in classes if node.name == "Status")
    return {
        ast.unparse(line.targets[0]): ast.literal_eval(line.value)
        for line in status.body
        if isinstance(line, ast.Assign)
    }


def _fill_slots(table: Table) -> None:
    runtime, compiler = table.dispatches
    per_thread = [
        replace(call, name=f"{call.name}_spt", twins=[], per_thread=True)
        for call in table.calls
        if call.has_default_stream
    ]
    for call in sorted(table.calls + per_thread, key=lambda call: (call.since, call.name)):
        (compiler if call.family == "hooks" else runtime).slots.append(call)
    for dispatch in table.dispatches:
        dispatch.check()


def _match(pattern: str, text: str) -> tuple[str, ...]:
    found = re.fullmatch(pattern, text.strip())
    if found is None:
        raise ValueError(f"`{text}` is malformed")
    return found.groups("")


def _twins(line: str) -> tuple[str, list[str]]:
    text, _, twins = line.partition(" | ")
    return text, twins.split()


def _add(table: Table, family: str, head: str, body: list[str], statuses: dict[str, int]) -> None:
    head, twins = _twins(head)
    keyword, _, rest = head.partition(" ")
    if keyword == "const" and "(" not in rest.partition("=")[0]:
        name, value = _match(r"(\w+) = (.+)", rest)
        table.constants.append(Constant(name, family, twins, value))
    elif keyword in ("type", "handle"):
        name, type_, registry, error = _match(r"(\w+) = (.+?)(?: in (\w+))?(?: !(\w+))?", rest)
        table.types[name] = Typedef(name, family, twins, type_, registry, error)
    elif keyword == "callback":
        name, parameters = _match(r"(\w+)\((.*)\)", rest)
        table.types[name] = Callback(name, family, twins, _parameters(parameters))
    elif keyword == "enum":
        name, source = _match(r"(\w+)( from Status)?", rest)
        members = _members(family, body, statuses if source else {})
        table.types[name] = Enum(name, family, twins, members)
    elif keyword in ("struct", "union"):
        table.types[rest] = Record(rest, family, twins, keyword, _fields(rest, family, body))
    elif keyword == "table":
        name, macro, major, digests = _match(r"(\w+) (\w+) major (\d+) steps (.+)", rest)
        table.dispatches.append(Dispatch(name, macro, int(major), digests.split()))
    else:
        pattern = r"(native )?(?:([\w *]+) )?(\w+)\((.*)\)(?: since (\d+))?"
        native, result, name, parameters, since = _match(pattern, head)
        signature = result or "hipError_t", _parameters(parameters)
        table.calls.append(Call(name, family, twins, *signature, bool(native), int(since or 0)))


def _parameters(text: str) -> list[Parameter]:
    parameters = []
    for part in filter(None, text.split(",")):
        pattern = r"(.+?) (\w+)(?: = (\w+))?(?: !(?:(\w+)/)?(\w+))?"
        marked, name, default, null_error, error = _match(pattern, part)
        words = marked.split()
        type_ = " ".join(word for word in words if word not in MARKS)
        marks = MARKS.intersection(words)
        parameters.append(Parameter(name, type_, marks, default, null_error or error, error))
    return parameters


def _members(family: str, lines: list[str], given: dict[str, int]) -> list[Constant]:
    members = []
    values: dict[str, int] = {}
    value = -1
    for line in lines:
        text, twins = _twins(line)
        name, stated, message = _match(r'(\w+)(?: = (\w+))?(?: "(.*)")?', text)
        if stated:
            value = values[stated] if stated in values else int(stated, 0)
        else:
            value = given[name] if given else value + 1
        values[name] = value
        members.append(Constant(name, family, twins, str(value), message))
    if missing := given.keys() - values.keys():
        raise ValueError(f"it lacks {', '.join(sorted(missing))}")
    return members


def _fields(owner: str, family: str, lines: list[str]) -> list[Field]:
    fields = []
    for block in re.findall(r"(?m)^\S.*(?:\n .*)*", "\n".join(lines)):
        head, *body = block.split("\n")
        if body:
            keyword, name = _match(r"(struct|union) ?(\w*)", head)
            inner = f"{owner}_{name}" if name else owner
            members = _fields(inner, family, [line[4:] for line in body])
            fields.append(Field(name, Record(inner, family, [], keyword, members)))
            continue
        type_, names = _match(r"(.+?) ((?:\w+(?:\[\d+\]| : \d+)?(?:, |$))+)", head)
        for declarator in names.split(", "):
            name, count, bits = _match(r"(\w+)(?:\[(\d+)\]| : (\d+))?", declarator)
            fields.append(Field(name, type_, int(count or 0), int(bits or 0)))
    return fields
