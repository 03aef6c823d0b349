"""Texture and surface objects. The numbers are those of anyhip/sampling_primitives.h."""

from __future__ import annotations

from collections.abc import Sequence

from anyhip.compiler.ir import types
from anyhip.compiler.ptx.instructions.table import Table
from anyhip.compiler.ptx.kinds import KINDS
from anyhip.compiler.ptx.portable import LIBRARY
from anyhip.compiler.ptx.step import Step, not_supported
from anyhip.compiler.ptx.syntax import Address, Group, Operand, PtxError
from anyhip.compiler.ptx.terms import Term, join

TABLE = Table()

# For each geometry: its shape, whether a layer comes first, and how many coordinates follow.
_GEOMETRIES = {
    "1d": (0, False, 1),
    "2d": (1, False, 2),
    "3d": (2, False, 3),
    "a1d": (3, True, 1),
    "a2d": (4, True, 2),
    "cube": (5, False, 3),
    "acube": (6, True, 3),
}
_FETCH, _GATHER = 7, 3
_LOOKUPS = {"": 0, "base": 0, "level": 1, "grad": 2}
_BOUNDARIES = "zero clamp trap"
_WORDS = types.integer(128)
_B32, _B64 = KINDS["b32"], KINDS["b64"]


def _index(step: Step, choices: str) -> int:
    return choices.split().index(step.choice(choices))


def _padded(step: Step, parts: Sequence[Operand], count: int) -> list[Term]:
    """The bits of the first `count` parts, and zeros up to three."""
    if len(parts) < count:
        raise PtxError(f"a vector of {count} coordinates is needed, and it has {len(parts)}")
    return [step.read(part, _B32) for part in parts[:count]] + [step.body.integer(0)] * (3 - count)


def _parts(operand: Operand) -> Sequence[Operand]:
    return operand.items if isinstance(operand, Group) and operand.bracket == "{" else [operand]


def _place(step: Step, index: int, geometry: str) -> tuple[Term, list[Term], Term]:
    """The handle, the three coordinates and the layer in `[handle, {coordinates}]`."""
    place, (_, has_layer, count) = step.operand(index), _GEOMETRIES[geometry]
    if not (isinstance(place, Group) and place.bracket == "[" and len(place.items) == 2):
        raise PtxError(f"operand {index + 1} must be `[handle, {{coordinates}}]`")
    parts = _parts(place.items[1])
    layer = _padded(step, parts, has_layer)[0]
    return step.read(place.items[0], _B64), _padded(step, parts[has_layer:], count), layer


@TABLE("tex tld4")
def _sample(step: Step) -> None:
    body, gathers = step.body, step.name == "tld4"
    geometry = step.choice("2d" if gathers else " ".join(_GEOMETRIES))
    (shape, _, count), zero = _GEOMETRIES[geometry], body.integer(0)
    how = step.choice("r g b a") if gathers else step.optional("base level grad")
    lookup = _GATHER + "rgba".index(how) if gathers else _LOOKUPS[how]
    step.choice("v4"), step.kind("u32 s32 f32")
    handle, at, layer = _place(step, 1, geometry)
    if step.kind("f32 s32").name == "s32":
        if shape or lookup:
            raise not_supported("a lookup by integers in anything but linear memory", newer=False)
        shape, layer = _FETCH, at[0]
    level = step.read(2, _B32) if how == "level" else zero
    gradients = [zero] * 6
    if how == "grad":
        gradients = [term for n in (2, 3) for term in _padded(step, _parts(step.operand(n)), count)]
    floats = [term.viewed_as(types.FLOAT) for term in [*at, level, *gradients]]
    constants = body.integer(shape), body.integer(lookup)
    words = body.effect(f"{LIBRARY}sample", _WORDS, handle, *constants, layer, *floats)
    for target, word in zip(step.items(0, 4), words.split(32), strict=True):
        step.write(target, word)


@TABLE("suld sust")
def _surface(step: Step) -> None:
    body, reads = step.body, step.name == "suld"
    step.choice("b"), step.optional("ca cg cs cv wb wt")
    geometry, kind = step.choice("1d 2d 3d a1d a2d"), step.kind("b8 b16 b32 b64")
    count = int(step.optional("v2 v4")[1:] or 1)
    if kind.bits * count > 128:
        raise PtxError("a surface takes at most 16 bytes at a time")
    boundary = _index(step, _BOUNDARIES)
    shape, has_layer, _ = _GEOMETRIES[geometry]
    handle, (x, y, z), layer = _place(step, int(reads), geometry)
    constants = map(body.integer, (shape, kind.bits * count // 8, boundary))
    place, values = (
        [handle, *constants, x, y, layer if has_layer else z],
        step.items(1 - reads, count),
    )
    if reads:
        words = body.effect(f"{LIBRARY}read_surface", _WORDS, *place)
        for target, field in zip(values, words.split(kind.bits), strict=False):
            step.write(target, field, loose=True)
    else:
        words = join([step.read(value, kind, loose=True) for value in values]).to(128)
        body.effect("__anyhip_surface_write", types.VOID, *place, *words.split(32))


@TABLE("sured")
def _reduce(step: Step) -> None:
    if step.optional("p"):
        raise not_supported("a reduction at a sample's coordinates", newer=False)
    step.choice("b")
    operation, geometry = _index(step, "add min max and or"), step.choice("1d 2d 3d")
    kind = step.kind("b32" if operation > 2 else "u32 s32 u64 s64")
    handle, at, _ = _place(step, 0, geometry)
    shape = _GEOMETRIES[geometry][0]
    access = map(step.body.integer, (shape, kind.bits // 8, _index(step, _BOUNDARIES)))
    how = map(step.body.integer, (operation, int(kind.signed)))
    value = step.read(1, kind).to(64)
    step.body.effect("__anyhip_surface_reduce", types.VOID, handle, *access, *at, *how, value)


@TABLE("txq")
def _size(step: Step) -> None:
    body, has_level, axis = step.body, step.optional("level"), step.optional("width height depth")
    if not axis:
        raise not_supported("a query of anything but a texture's size", newer=False)
    step.kind("b32")
    place = step.operand(1)
    if not isinstance(place, Address):
        raise PtxError("operand 2 must be `[handle]`")
    number = body.integer(["width", "height", "depth"].index(axis))
    level = step.read(2, _B32) if has_level else body.integer(0)
    handle = step.read(place.target, _B64)
    step.write(0, body.effect("__anyhip_texture_size", types.I32, handle, number, level))
