"""Builds the native parts: the C library, every .pyx, and every .py that has a .pxd beside it."""

import importlib.util
import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

SOURCE = Path("src")
PACKAGE = SOURCE / "anyhip"
INCLUDE = PACKAGE / "compiler/include"
JOBS = len(os.sched_getaffinity(0))


def extension(path: Path) -> Extension:
    native = sorted(path.parent.glob("native/*")) if path.name == "engine.pyx" else []
    return Extension(
        ".".join(path.relative_to(SOURCE).with_suffix("").parts),
        [str(path), *(str(file) for file in native if file.suffix == ".cpp")],
        depends=[*map(str, native), str(INCLUDE / "anyhip/abi.h")] if native else [],
        include_dirs=[str(path.parent), str(INCLUDE)],
        extra_compile_args=["-O2", "-g0", "-fvisibility=hidden", "-fno-plt"],
    )


def generate() -> list[Path]:
    """Run the C API's generator on its own, since the package cannot be imported before a build."""
    spec = importlib.util.spec_from_file_location("table", PACKAGE / "capi/generator/__init__.py")
    generator = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(generator)
    return generator.generate(PACKAGE)


def library() -> Extension:
    shim = PACKAGE / "capi/shim"
    inputs = [*generate(), *shim.glob("*.h"), *INCLUDE.glob("anyhip/api_*.h")]
    (PACKAGE / "capi/lib").mkdir(exist_ok=True)
    return Extension(
        "anyhip.capi.lib.libamdhip64",
        sorted(map(str, shim.glob("*.cpp"))),
        depends=[str(path) for path in inputs if path.suffix != ".py"],
        include_dirs=[str(INCLUDE)],
        libraries=["dl", "pthread"],
        extra_compile_args=["-std=c++17", "-O2", "-g0", "-fvisibility=hidden"],
        extra_link_args=["-Wl,-soname,libamdhip64.so,-z,nodelete,-z,defs"],
    )


class BuildExtensions(build_ext):
    def finalize_options(self) -> None:
        """Builds in place share their objects, so an editable install is not compiled twice."""
        super().finalize_options()
        if self.inplace:
            self.build_temp = self.build_lib = f"build/in-place-{sys.implementation.cache_tag}"

    def get_ext_filename(self, fullname: str) -> str:
        """The C library is no Python module, and has the plain name that linkers look for."""
        if fullname.endswith("libamdhip64"):
            return os.path.join(*fullname.split(".")) + ".so"
        return super().get_ext_filename(fullname)


c_library = library()
hot = [path for path in SOURCE.rglob("*.py") if path.with_suffix(".pxd").exists()]
modules = cythonize(
    [extension(path) for path in sorted([*hot, *SOURCE.rglob("*.pyx")])],
    build_dir="build/cython",
    include_path=[str(SOURCE)],
    compiler_directives={"language_level": 3, "annotation_typing": False, "auto_pickle": False},
    nthreads=JOBS,
)

setup(
    ext_modules=[c_library, *modules],
    cmdclass={"build_ext": BuildExtensions},
    options={"build_ext": {"parallel": JOBS}},
)
