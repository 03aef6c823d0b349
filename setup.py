"""Builds the native parts: every .pyx, and every .py that has a .pxd beside it."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

SOURCE = Path("src")
JOBS = len(os.sched_getaffinity(0))


def extension(path: Path) -> Extension:
    return Extension(
        ".".join(path.relative_to(SOURCE).with_suffix("").parts),
        [str(path)],
        include_dirs=[str(path.parent), str(SOURCE / "anyhip/compiler/include")],
        extra_compile_args=["-O2", "-g0", "-fvisibility=hidden"],
    )


hot = [path for path in SOURCE.rglob("*.py") if path.with_suffix(".pxd").exists()]

setup(
    ext_modules=cythonize(
        [extension(path) for path in sorted([*hot, *SOURCE.rglob("*.pyx")])],
        build_dir="build/cython",
        include_path=[str(SOURCE)],
        compiler_directives={"language_level": 3, "annotation_typing": False, "auto_pickle": False},
        nthreads=JOBS,
    ),
    options={"build_ext": {"parallel": JOBS}},
)
