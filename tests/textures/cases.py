"""The textures and points that `sample.cu` is given, and the files through which it gets them.

Run as a script, with NVIDIA's nvcc and a GPU, it records the answers. The present ones are from
CUDA 13.0 on an H200.
"""

import lzma
import struct
import subprocess
import tempfile
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

import numpy as np

SOURCE = Path(__file__).with_name("sample.cu")
RECORDED = Path(__file__).with_name("answers.xz")

ARRAY, MIPMAP, LINEAR, PITCHED = range(4)
WRAP, CLAMP, MIRROR, BORDER = range(4)
LAYERED, SURFACE, CUBE, GATHER = 1, 2, 4, 8
SHAPES = ["1D", "2D", "3D", "1DLayered", "2DLayered", "Cubemap", "CubemapLayered"]
CALLS = [shape + how for how in ("", "Lod", "Grad") for shape in SHAPES]
CALLS += ["1Dfetch", "2Dgather", "2D of integers"]
POINT = np.dtype(
    [("at", "f4", 3), ("layer", "i4"), ("level", "f4"), ("dx", "f4", 3), ("dy", "f4", 3)]
)


@dataclass
class Case:
    name: str
    call: str
    levels: list  # Of arrays whose last axis is the channels.
    extent: tuple
    points: np.ndarray = field(default_factory=lambda: np.zeros(0, POINT))
    resource: int = ARRAY
    flags: int = 0
    pitch: int = 0
    address: tuple = (CLAMP,) * 3
    filter: int = 0
    read: int = 0
    srgb: int = 0
    normalized: int = 0
    anisotropy: int = 0
    level_filter: int = 0
    seamless: int = 0
    border: tuple = (0, 0, 0, 0)
    bias: float = 0
    level_range: tuple = (0, 0)
    view: tuple = ()  # A format, an extent, and the first and last level and layer.
    tolerance: float = 0  # For what the CPU only approximates, beyond the rounding of a sum.

    def pack(self):
        first, data = self.levels[0], b"".join(level.tobytes() for level in self.levels)
        format = "iuf".index(first.dtype.kind), 8 * first.itemsize, first.shape[-1]
        fields = [self.resource, *format, *self.extent, self.flags, len(self.levels), self.pitch]
        fields += [*self.address, self.filter, self.read, self.srgb, self.normalized]
        fields += [self.anisotropy, self.level_filter, self.seamless]
        fields += [*self.border, self.bias, *self.level_range]
        fields += [bool(self.view), *(self.view or [0] * 8)]
        fields += [CALLS.index(self.call), len(self.points), len(data)]
        return struct.pack("20i7f12i", *fields) + data + self.points.tobytes()


def unpack(cases, output):
    """For each case, its status and four words for each point."""
    words = np.frombuffer(output, "u4")
    for case in cases:
        end = 1 + 4 * len(case.points)
        yield int(words[0]), words[1:end].reshape(-1, 4)
        words = words[end:]


def points(at, layer=0, level=0, dx=0, dy=0):
    at = np.asarray(at, "f4").reshape(len(at), -1)
    made = np.zeros(len(at), POINT)
    made["at"][:, : at.shape[1]] = at
    made["layer"], made["level"], made["dx"], made["dy"] = layer, level, dx, dy
    return made


def texels(random, dtype, extent, channels=4):
    shape = *(size or 1 for size in reversed(extent)), channels
    if np.dtype(dtype).kind == "f":
        return random.uniform(-1, 1, shape).astype(dtype)
    limits = np.iinfo(dtype)
    return random.randint(limits.min, limits.max + 1, shape, dtype)


def level_extents(extent, flags, count):
    shrinking = 2 if flags & (LAYERED | CUBE) else 3
    return [
        (*(size and max(size >> level, 1) for size in extent[:shrinking]), *extent[shrinking:])
        for level in range(count)
    ]


def numbered(extent, level=0):
    """Texels that hold their own x, y, z and level, each plus one."""
    z, y, x = np.mgrid[: extent[2] or 1, : extent[1] or 1, : extent[0]]
    return np.stack([x, y, z, np.full_like(x, level)], -1).astype("f4") + 1


# For each shape: an extent, the array's flags, and the coordinates that an address mode applies to.
ARRAYS = {
    "1D": ((13, 0, 0), 0, 1),
    "2D": ((13, 6, 0), 0, 2),
    "3D": ((9, 6, 5), 0, 3),
    "1DLayered": ((13, 0, 3), LAYERED, 1),
    "2DLayered": ((13, 6, 3), LAYERED, 2),
    "Cubemap": ((8, 8, 6), CUBE, 2),
    "CubemapLayered": ((8, 8, 12), CUBE | LAYERED, 2),
}
ODD = [np.nan, np.inf, -np.inf, 1e30, -3e9, 70000.3, -1e-30, -1e-40, -1e-3, -0.0, 1, 2, -1, 0.2]


def addressing(random):
    """Every shape, address mode and filter."""
    for (shape, (extent, flags, _)), mode, normalized, filter in product(
        ARRAYS.items(), range(4), (0, 1), (0, 1)
    ):
        at = random.uniform(-1.3, 2.3, (24, 3)) * (1 if normalized else np.maximum(extent, 1))
        if flags & CUBE:
            at = np.concatenate(
                [random.uniform(-1, 1, (16, 3)), random.randint(1, 3, (8, 3)) - 1.5]
            )
        elif shape in ("1D", "2D"):
            at = np.concatenate([at, np.transpose([ODD, np.roll(ODD, 5), ODD])])
        yield Case(
            f"{shape} mode {mode} normalized {normalized} filter {filter}",
            shape,
            [texels(random, "f4", extent)],
            extent,
            points(at, layer=random.randint(-1, 4, len(at))),
            flags=flags,
            address=(mode, (mode + filter * normalized) % 4, mode),
            normalized=normalized,
            filter=filter,
            border=(0.25, -0.5, 1, 0.75),
        )
    for shape, filter in product(("Cubemap", "CubemapLayered"), (0, 1)):
        extent, flags, _ = ARRAYS[shape]
        at = random.uniform(0.8, 1, (60, 3)) * random.choice([-1, 1], (60, 3))
        at[:40] *= random.permutation(3 * [1] + [0.4])[:3]
        given = [texels(random, "f4", extent)], extent, points(at, layer=1)
        name = f"seamless {shape} {filter}"
        yield Case(name, shape, *given, flags=flags, filter=filter, seamless=1, tolerance=0.01)


def formats(random):
    """Every format and read mode, the refused ones included, from each kind of memory."""
    kinds = ["f4", "f2", "u1", "i1", "u2", "i2", "u4", "i4"]
    for dtype, channels, read, filter in product(kinds, (1, 2, 4), (0, 1), (0, 1)):
        name, extent = f"{dtype} x {channels} read {read} filter {filter}", (32, 3, 0)
        data = texels(random, dtype, extent, channels)
        at = points(random.uniform(-0.1, 1.1, (10, 2)) * (32, 3), layer=random.randint(0, 4, 10))
        shared = {"read": read, "filter": filter, "address": (BORDER,) * 3}
        shared |= {"border": (0.3, -0.7, 5.5, 0.2)}
        shared |= {"tolerance": {"f2": 4e-3, "i1": 4e-5}.get(dtype, 0) * filter}
        yield Case(f"array of {name}", "2D", [data], extent, at, **shared)
        yield Case(f"gather of {name}", "2Dgather", [data], extent, at, flags=GATHER, **shared)
        shared |= {"resource": PITCHED, "pitch": data[0, 0].nbytes}
        call = "2D of integers" if dtype[0] == "i" and not read else "2D"
        yield Case(f"pitched {name}", call, [data], (29, 3, 0), at, **shared)
        shared |= {"resource": LINEAR, "pitch": data.nbytes}
        at = points([0] * 6, layer=[-1, 0, 1, 50, 95, 96])
        yield Case(f"linear {name}", "1Dfetch", [data], extent, at, **shared)
    for channels, filter in product((1, 2, 4), (0, 1)):
        given = [texels(random, "u1", (16, 0, 0), channels)], (16, 0, 0)
        at, name = points(random.uniform(0, 16, 30)), f"sRGB x {channels} filter {filter}"
        yield Case(name, "1D", *given, at, read=1, srgb=1, filter=filter, tolerance=0.008)
    special = np.array([0, np.inf, 1, np.nan, 2, -np.inf, np.inf, 3], "f4").reshape(8, 1)
    yield Case("infinities", "1D", [special], (8, 0, 0), points(np.arange(32) / 4), filter=1)


def mipmaps(random):
    for shape, filter, level_filter in product(ARRAYS, (0, 1), (0, 1)):
        extent, flags, _ = ARRAYS[shape]
        levels = [texels(random, "f4", each) for each in level_extents(extent, flags, 4)]
        at, level = random.uniform(-0.2, 1, (20, 3)), random.uniform(-1, 4, 20)
        shared = {"resource": MIPMAP, "flags": flags, "normalized": 1, "filter": filter}
        shared |= {"level_filter": level_filter, "address": (WRAP, CLAMP, MIRROR)}
        shared |= {"bias": 0.3 * filter, "level_range": (0.4 * level_filter, 2.7)}
        name, at = f"{shape} filter {filter} of levels {level_filter}", points(at, 1, level)
        yield Case(f"level of {name}", shape + "Lod", levels, extent, at, **shared)
        yield Case(f"no level of {name}", shape, levels, extent, at[:3], **shared)
    # Each level holds its number, so the result is the level that the gradients chose.
    for shape, anisotropy in product(ARRAYS, (0, 4)):
        (_, height, depth), flags, rank = ARRAYS[shape]
        extent = 32, height and 32, depth if flags else depth and 16
        sizes = level_extents(extent, flags, 5)
        levels = [0 * numbered(each) + level for level, each in enumerate(sizes)]
        dx, dy = random.uniform(-1, 1, (2, 30, 3)) * 2 ** random.uniform(-5, -1.5, (30, 1))
        at = random.uniform(0, 0.3, (30, 3)) + np.array([0, 0, 0.7])
        if not anisotropy or (rank < 3 and not flags & CUBE):
            yield Case(
                f"gradients of {shape} anisotropy {anisotropy}",
                shape + "Grad",
                levels,
                extent,
                points(at, 1, 0, dx, dy),
                MIPMAP,
                flags,
                normalized=1,
                level_filter=1,
                level_range=(0, 9),
                anisotropy=anisotropy,
                tolerance=0.5 if anisotropy else 0.1 if flags & CUBE else 0.005,
            )


def descriptors(random):
    """Views, calls of another shape than the texture's, and descriptors that are wrong."""
    at = points([[2.5, 1.5, 3.25]] * 3, layer=[0, 1, 2], level=[0, 1, 2])
    for (shape, (extent, flags, _)), call in product(ARRAYS.items(), SHAPES):
        yield Case(f"{call} call on {shape}", call, [numbered(extent)], extent, at, flags=flags)
    plain = {"call": "2D", "levels": [numbered((8, 4, 0))], "extent": (8, 4, 0), "points": at}
    views = [(24, 8, 4, 0, 0, 0, 0, 0), (15, 8, 4, 0, 0, 0, 0, 0), (0, 8, 4, 0, 0, 0, 0, 0)]
    views += [(23, 8, 4, 0, 0, 0, 0, 0), (24, 4, 4, 0, 0, 0, 0, 0), (99, 8, 4, 0, 0, 0, 0, 0)]
    views += [(24, 8, 4, 0, 0, 1, 0, 0), (24, 8, 4, 0, 0, 0, 0, 1)]
    changes = [{"view": view} for view in views]
    changes += [{"address": (7, 0, 0)}, {"address": (0, 0, 7)}, {"filter": 2}, {"level_filter": 2}]
    changes += [{"seamless": 1}, {"resource": 7}, {"levels": [texels(random, "f4", (8, 4, 0), 3)]}]
    changes += [{"resource": PITCHED, "pitch": pitch} for pitch in (128, 144, 1 << 21)]
    changes += [{"resource": PITCHED, "pitch": 128, "flags": offset} for offset in (256, 512)]
    changes += [{"resource": MIPMAP, "levels": plain["levels"] * 5}]
    words = [texels(random, "u4", (8, 4, 0), 1)]
    for format, read in product((3, 6, 8, 20), (0, 1)):
        changes.append({"levels": words, "view": (format, 8, 4, 0, 0, 0, 0, 0), "read": read})
    for number, change in enumerate(changes):
        yield Case(f"descriptor {number}", **plain | change)
    for shape, layers in product(("2DLayered", "CubemapLayered"), ((1, 2), (2, 1), (6, 6))):
        extent, flags = (8, 8, 18), ARRAYS[shape][1]
        levels = [numbered(each, n) for n, each in enumerate(level_extents(extent, flags, 4))]
        shared = {"normalized": 1, "level_range": (0, 9), "view": (24, *extent, 1, 2, *layers)}
        name = f"layers {layers} of {shape}"
        yield Case(name, shape + "Lod", levels, extent, at, MIPMAP, flags, **shared)


def all_cases():
    random = np.random.RandomState(1)  # NumPy promises that its numbers never change.
    return [case for make in (addressing, formats, mipmaps, descriptors) for case in make(random)]


def run(program, cases, folder, **options):
    """The bytes that the program gives for the cases."""
    given, got = Path(folder, "cases"), Path(folder, "results")
    given.write_bytes(b"".join(case.pack() for case in cases))
    subprocess.run([program, given, got], check=True, **options)
    return got.read_bytes()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["nvcc", "-arch=native", SOURCE, "-o", f"{folder}/sample"], check=True)
        RECORDED.write_bytes(lzma.compress(run(f"{folder}/sample", all_cases(), folder)))
