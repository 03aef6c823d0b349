"""Builds the native parts: the C library, every .pyx, and every .py that has a .pxd beside it."""

import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build import build
from setuptools.command.build_ext import build_ext

sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))

from tools import build_inputs

SOURCE = Path("src")
PACKAGE = SOURCE / "anyhip"
INCLUDE_FOLDERS = [str(PACKAGE), str(PACKAGE / "compiler/include")]
FLAGS = ["-O2", "-g0", "-fvisibility=hidden", "-MMD"]
VERSIONED = re.compile(r"((?:.*\.)?lib[a-z0-9]+)_(\d?)")
# ROCm 7's other libraries, with the versions in their names.
SONAMES = {"hipblas": 3, "hipblaslt": 1, "rocblas": 5, "hipfft": 0, "rocfft": 0, "hiprand": 1}
SONAMES |= {"hipsolver": 1, "rocsolver": 0, "hipsparse": 4, "roctx64": 4, "roctracer64": 4}
# hip-python asks for these with no version.
PLAIN_SONAMES = "hiprtc", "hipblas", "hipfft", "hiprand", "hipsolver", "hipsparse", "roctx64"
DRIVER_FOLDERS = "lib/x86_64-linux-gnu", "lib64", "lib", "lib/wsl/lib", "local/nvidia/lib64"
CYTHON = ["-m", "cython", "-3", "--depfile", "-I", str(SOURCE)]
CYTHON += ["-X", "annotation_typing=False,auto_pickle=False"]


def generate(part: str) -> list[Path]:
    """Run a part's generator on its own, since the package cannot be imported before a build."""
    source = PACKAGE / part / "generator/__init__.py"
    spec = importlib.util.spec_from_file_location(f"{part}_generator", source)
    generator = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(generator)
    return generator.generate(PACKAGE)


def c_library() -> Extension:
    shim = PACKAGE / "capi/shim"
    return Extension(
        "anyhip.capi.lib.libamdhip64",
        sorted(map(str, shim.glob("*.cpp"))),
        depends=[str(shim)],
        include_dirs=INCLUDE_FOLDERS,
        libraries=["dl", "pthread"],
        extra_compile_args=["-std=c++17", *FLAGS],
        extra_link_args=["-Wl,-soname,libamdhip64.so,-z,nodelete,-z,defs"],
    )


def versioned_library(name: str, release: int) -> Extension:
    """What a client of ROCm loads. It needs the C library, which it finds beside itself."""
    folder = PACKAGE / "capi/shim/versioned"
    scripts = [str(folder / f"{name}.map")] * (name == "amdhip64")
    return Extension(
        f"anyhip.capi.lib.lib{name}_{release}",
        [str(folder / f"{name}_{release}.cpp")],
        depends=scripts,
        include_dirs=INCLUDE_FOLDERS,
        extra_compile_args=["-std=c++17", *FLAGS],
        extra_link_args=[
            f"-Wl,-soname,lib{name}.so.{release},-z,nodelete,-z,defs,-rpath,$ORIGIN",
            *(f"-Wl,--version-script={script}" for script in scripts),
        ],
    )


def named_library(name: str, version: int | str = "") -> Extension:
    """One that only leads a client of ROCm to the C library."""
    folder = PACKAGE / "capi/shim/sonames"
    return Extension(
        f"anyhip.capi.lib.lib{name}_{version}",
        [str(folder / "library.c")],
        depends=[str(folder / "versions.map")],
        extra_compile_args=[*FLAGS, *["-DROCTRACER"] * (name == "roctracer64")],
        extra_link_args=[
            f"-Wl,-rpath,$ORIGIN,-soname,lib{name}.so.{version}".removesuffix("."),
            f"-Wl,--version-script={folder / 'versions.map'}",
        ],
    )


def driver_library() -> Extension:
    """For programs that open NVIDIA's driver by name. A shell's search path may be carried to a
    machine that has the real one, as by a batch job, and there the loader prefers that."""
    return Extension(
        "anyhip.capi.lib.driver.libcuda_1",
        [str(PACKAGE / "capi/shim/versioned/cuda_1.c")],
        extra_compile_args=FLAGS,
        extra_link_args=[
            "-Wl,-soname,libcuda.so.1,-z,nodelete,-z,defs,-rpath,$ORIGIN/..",
            *(f"-Wl,--auxiliary=/usr/{folder}/libcuda.so.1" for folder in DRIVER_FOLDERS),
        ],
    )


def module(source: Path) -> Extension:
    """A `bindings.pyx` is built with the C++ in the `native` folder beside it."""
    source = source.relative_to(build_inputs.ROOT)
    native = source.with_name("native")
    is_cpp = source.name == "bindings.pyx" and native.is_dir()
    return Extension(
        ".".join(source.relative_to(SOURCE).with_suffix("").parts),
        [str(source), *(sorted(map(str, native.glob("*.cpp"))) if is_cpp else [])],
        depends=[str(native)] * is_cpp,
        language="c++" if is_cpp else "c",
        include_dirs=[str(source.parent), *INCLUDE_FOLDERS],
        extra_compile_args=[*FLAGS, "-fno-plt", *["-std=c++17"] * is_cpp],
    )


def prerequisites(depfile: str) -> list[Path]:
    rule = Path(depfile).read_text().replace("\\\n", " ")
    return [Path(word) for word in shlex.split(rule.partition(": ")[2])]


class Build(build):
    def run(self) -> None:
        """What an earlier build left would go into the wheel, even if its source is gone."""
        shutil.rmtree(self.build_lib, ignore_errors=True)
        super().run()


class BuildExtensions(build_ext):
    """Builds in place only what `build_inputs` finds stale. A wheel's files are all built."""

    def run(self) -> None:
        self.in_checkout = bool(self.inplace)
        self.force, self.parallel = True, len(os.sched_getaffinity(0))
        self.build_temp = f"build/{sys.implementation.cache_tag}"
        if self.in_checkout:
            self.build_lib = str(SOURCE)
            for orphan in build_inputs.orphans():
                build_inputs.remove(orphan)
        super().run()

    def build_extensions(self) -> None:
        """Those that link the C library come after all others."""
        everything = self.extensions
        self.extensions = [each for each in everything if not VERSIONED.fullmatch(each.name)]
        super().build_extensions()
        self.extensions = everything
        for each in everything:
            if VERSIONED.fullmatch(each.name):
                each.extra_objects = ["-Wl,--no-as-needed", self.get_ext_fullpath(c_library().name)]
                self.build_extension(each)

    def get_source_files(self) -> list[str]:
        """Folders are among the dependencies, and packaging can copy only files."""
        return [name for name in super().get_source_files() if os.path.isfile(name)]

    def copy_extensions_to_source(self) -> None:
        """They were built there."""

    def get_ext_filename(self, fullname: str) -> str:
        """The C library is no Python module, and has the plain name that linkers look for."""
        if fullname.endswith("libamdhip64"):
            return os.path.join(*fullname.split(".")) + ".so"
        if found := VERSIONED.fullmatch(fullname):
            return "{}.so.{}".format(os.path.join(*found[1].split(".")), found[2]).removesuffix(".")
        return super().get_ext_filename(fullname)

    def build_extension(self, extension: Extension) -> None:
        output = Path(self.get_ext_fullpath(extension.name))
        words = [*self.compiler.compiler_so, *extension.extra_compile_args, *CYTHON]
        command = shlex.join([*words, *extension.extra_link_args, version("Cython")])
        if self.in_checkout and not build_inputs.why_stale(output, command):
            return
        build_inputs.remove(output)
        inputs = [Path(name) for name in extension.depends]
        if extension.sources[0].endswith((".py", ".pyx")):
            inputs += self.translate(extension)
        super().build_extension(extension)
        for name in self.compiler.object_filenames(extension.sources, output_dir=self.build_temp):
            inputs += prerequisites(name.removesuffix(".o") + ".d")
        if self.in_checkout:
            build_inputs.record(output, inputs, command)

    def translate(self, extension: Extension) -> list[Path]:
        """Put Cython's output in place of the first source. Returns what Cython read."""
        source, is_cpp = Path(extension.sources[0]), extension.language == "c++"
        translated = Path(self.build_temp, extension.name + (".cpp" if is_cpp else ".c"))
        translated.parent.mkdir(parents=True, exist_ok=True)
        options = [*CYTHON, *["--cplus"] * is_cpp, "-o", translated]
        subprocess.run([sys.executable, *options, source], check=True)
        extension.sources[0] = str(translated)
        return [source.with_suffix(".pxd"), *prerequisites(f"{translated}.dep")]


generated = [*generate("capi"), *generate("libraries")]
build_inputs.record(build_inputs.GENERATED, [*build_inputs.TABLES, *generated])
setup(
    ext_modules=[
        c_library(),
        *(versioned_library(n, r) for n in ("amdhip64", "hiprtc") for r in (6, 7)),
        *(named_library(*each) for each in SONAMES.items()),
        *map(named_library, PLAIN_SONAMES),
        driver_library(),
        *map(module, build_inputs.cython_sources()),
    ],
    cmdclass={"build": Build, "build_ext": BuildExtensions},
)
