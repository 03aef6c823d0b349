"""Reads the table, whose format table/README.md describes."""

from __future__ import annotations

import ast
import hashlib
import re
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path

MARKS = {"out", "zeroed", "optional", "raw", "implicit", "generic", "ordinal"}
# The APIs, each with the type that its calls return. CUDA's have folders of these names.
RESULTS = {"hip": "hipError_t", "cudart": "cudaError_t", "cuda": "CUresult", "nvrtc": "nvrtcResult"}


class TableError(Exception):
    pass


@dataclass
class Entry:
    name: str
    _: KW_ONLY
    api: str = "hip"
    family: str = ""
    aliases: list[str] = field(default_factory=list)
    model: str = ""  # what follows `as`


@dataclass
class Constant(Entry):
    value: str
    message: str = ""


@dataclass
class Enum(Entry):
    members: list[Constant]
    tag: str = ""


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
    model: str = ""


@dataclass
class Record(Entry):
    keyword: str
    fields: list[Field]
    tag: str = ""
    alignment: int = 0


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
    result: str
    parameters: list[Parameter]


@dataclass
class Call(Entry):
    result: str
    all_parameters: list[Parameter]
    kind: str  # "native", "initial", "contextless", "current" or nothing
    in_kernels: bool
    since: int
    introduced: int  # the CUDA version, for a call of the driver
    has_default_stream: bool = False
    per_thread: bool = False

    @property
    def parameters(self) -> list[Parameter]:
        """Those that C passes."""
        return [p for p in self.all_parameters if "implicit" not in p.marks]

    @property
    def native(self) -> bool:
        return self.kind == "native"

    @property
    def handler(self) -> str:
        return self.name.removesuffix("_spt") if self.per_thread else self.name

    @property
    def symbol(self) -> str:
        """What the library exports. CUDA's own names would shadow those of NVIDIA's libraries."""
        return self.name if self.api == "hip" else f"anyhip_{self.name}"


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
    calls: dict[str, Call] = field(default_factory=dict)
    dispatches: list[Dispatch] = field(default_factory=list)

    @property
    def slots(self) -> list[Call]:
        """Every entry point. Its index here is its number in the shim and the bridge."""
        return [call for dispatch in self.dispatches for call in dispatch.slots]

    def enum(self, name: str) -> Enum:
        found = self.types[name]
        assert isinstance(found, Enum)
        return found

    def models(self, call: Call) -> list[Call]:
        """The call, the one that it is answered as, and so on."""
        return [call, *(self.models(self.calls[call.model]) if call.model else [])]

    def registry(self, type_: str) -> str:
        """Where handles of this type are looked up. Nothing for any other type."""
        entry = self.types.get(type_)
        if not isinstance(entry, Typedef):
            return ""
        return entry.registry or self.registry(entry.model)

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
        yield entry.model
        for member in entry.fields:
            yield from [member.type] if isinstance(member.type, str) else named_types(member.type)


def read(package: Path) -> Table:
    table = Table()
    statuses = _statuses(package / "base/status.py")
    folder = package / "capi/table"
    for path in [*sorted(folder.glob("*.api")), *sorted(folder.glob("*/*.api"))]:
        api = "hip" if path.parent == folder else path.parent.name
        text = re.sub(r"\n {6}(?=\S)", " ", re.sub(r"(?m)^#.*", "", path.read_text()))
        for block in re.findall(r"(?m)^\S.*(?:\n .*)*", text):
            head, *body = block.split("\n")
            try:
                _add(table, api, path.stem, head, [line[4:] for line in body], statuses)
            except (ValueError, KeyError) as error:
                raise TableError(f"{path.name}: cannot read `{head}`: {error}") from error
    for call in table.calls.values():
        _inherit(table, call)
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


def _inherit(table: Table, call: Call) -> None:
    """Give each parameter the marks and errors of the one in the same place in the models."""
    for model in table.models(call)[1:]:
        if len(model.parameters) != len(call.parameters):
            raise TableError(f"{call.name} and {model.name} differ in their number of parameters")
        for own, theirs in zip(call.parameters, model.parameters, strict=True):
            own.marks |= theirs.marks - {"generic"}
            own.null_error = own.null_error or theirs.null_error
            own.error = own.error or theirs.error
        call.all_parameters += model.all_parameters[len(call.all_parameters) :]
    streams = (table.registry(p.type) == "streams" for p in call.all_parameters)
    call.has_default_stream = not call.native and any(streams)


def _fill_slots(table: Table) -> None:
    runtime, compiler, cuda = table.dispatches
    calls = list(table.calls.values())
    calls += [
        replace(call, name=f"{call.name}_spt", aliases=[], per_thread=True)
        for call in calls
        if call.has_default_stream
    ]
    for call in sorted(calls, key=lambda call: (call.since, call.name)):
        dispatch = cuda if call.api != "hip" else compiler if call.family == "hooks" else runtime
        dispatch.slots.append(call)
    for dispatch in table.dispatches:
        dispatch.check()


def _match(pattern: str, text: str) -> tuple[str, ...]:
    found = re.fullmatch(pattern, text.strip())
    if found is None:
        raise ValueError(f"`{text}` is malformed")
    return found.groups("")


def _add(
    table: Table, api: str, family: str, head: str, body: list[str], statuses: dict[str, int]
) -> None:
    head, _, aliases = head.partition(" | ")
    head, _, model = head.partition(" as ")
    keyword, _, rest = head.partition(" ")
    entry: Type | Constant | Call
    if keyword == "table":
        name, macro, major, digests = _match(r"(\w+) (\w+) major (\d+) steps (.+)", rest)
        table.dispatches.append(Dispatch(name, macro, int(major), digests.split()))
        return
    if keyword == "const" and "(" not in rest.partition("=")[0]:
        entry = Constant(*_match(r"(\w+) = (.+)", rest))
    elif keyword in ("type", "handle"):
        entry = Typedef(*_match(r"(\w+) = (.+?)(?: in (\w+))?(?: !(\w+))?", rest))
    elif keyword == "callback":
        result, name, parameters = _match(r"(?:(\w+) )?(\w+)\((.*)\)", rest)
        entry = Callback(name, result or "void", _parameters(parameters))
    elif keyword == "enum":
        name, tag, source = _match(r"(\w+)(?: tag (\w+))?( from Status)?", rest)
        entry = Enum(name, _members(body, statuses if source else {}), tag)
    elif keyword in ("struct", "union"):
        name, tag, alignment = _match(r"(\w+)(?: tag (\w+))?(?: aligned (\d+))?", rest)
        entry = Record(name, keyword, _fields(name, body), tag, int(alignment or 0))
    else:
        entry = _call(head, RESULTS[api])
    entry.api, entry.family, entry.aliases, entry.model = api, family, aliases.split(), model
    if isinstance(entry, Constant):
        table.constants.append(entry)
    elif isinstance(entry, Call):
        table.calls[entry.name] = entry
    else:
        table.types[entry.name] = entry


def _call(head: str, usual_result: str) -> Call:
    device, kind, result, name, parameters, since, introduced = _match(
        r"(device )?(?:(native|initial|contextless|current) )?(?:([\w *]+) )?(\w+)\((.*)\)"
        r"(?: since (\d+))?(?: from (\d+))?",
        head,
    )
    versions = int(since or 0), int(introduced or 0)
    return Call(
        name, result or usual_result, _parameters(parameters), kind, bool(device), *versions
    )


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


def _members(lines: list[str], given: dict[str, int]) -> list[Constant]:
    members = []
    values: dict[str, int] = {}
    value = -1
    for line in lines:
        pattern = r'(\w+)(?: = (-?\w+))?(?: "(.*)")?(?: as (.+))?'
        name, stated, message, models = _match(pattern, line)
        if stated:
            value = values[stated] if stated in values else int(stated, 0)
        else:
            value = given[name] if given else value + 1
        values[name] = value
        members.append(Constant(name, str(value), message, model=models))
    if missing := given.keys() - values.keys():
        raise ValueError(f"it lacks {', '.join(sorted(missing))}")
    return members


def _fields(owner: str, lines: list[str]) -> list[Field]:
    fields = []
    for block in re.findall(r"(?m)^\S.*(?:\n .*)*", "\n".join(lines)):
        head, *body = block.split("\n")
        if body:
            keyword, name = _match(r"(struct|union) ?(\w*)", head)
            inner = f"{owner}_{name}" if name else owner
            members = _fields(inner, [line[4:] for line in body])
            fields.append(Field(name, Record(inner, keyword, members)))
            continue
        type_, names = _match(r"(.+?) ((?:\w+(?:\[\d+\]| : \d+| as \w+)?(?:, |$))+)", head)
        for declarator in names.split(", "):
            name, count, bits, model = _match(r"(\w+)(?:\[(\d+)\]| : (\d+)| as (\w+))?", declarator)
            fields.append(Field(name, type_, int(count or 0), int(bits or 0), model))
    return fields
