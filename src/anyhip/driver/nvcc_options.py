"""Translates nvcc's options into clang's."""

import re
from collections.abc import Callable, Iterable, Iterator

from anyhip.compiler.frontend.arithmetic import PRECISION_OPTIONS
from anyhip.driver.job import expand_response_files, split, value_of
from anyhip.driver.tools import UsageError

Translation = Callable[[str], Iterable[str]]


def _each(flag: str) -> Translation:
    """Repeats the flag for each item of a list."""
    return lambda value: [word for item in value.split(",") if item for word in (flag, item)]


def _choice(**choices: str) -> Translation:
    return lambda value: choices[value.replace("-", "_")].split()


def _dropped(value: str) -> list[str]:
    return []


def _words(value: str) -> list[str]:
    return split(re.sub(r"(?<!\\),", " ", value), value)


def _host_flags(value: str) -> Iterator[str]:
    for flag in [value] if value.startswith("-Wl,") else _words(value):
        if flag.startswith(("-O", "-ffast-math")):
            yield "-Xarch_host"
        yield flag


def _precision(option: str) -> list[str]:
    return [word for flag in PRECISION_OPTIONS[option] for word in ("-Xarch_device", flag)]


_SWITCHES = {
    "compile c": "-c",
    "device-c dc": "-c -fgpu-rdc",
    "device-w dw": "-c -fno-gpu-rdc",
    "device-link dlink": "--device-link",
    "lib": "--emit-static-lib",
    "fatbin cubin ptx": "--genco",
    "preprocess E": "-E",
    "generate-dependencies M": "-M",
    "generate-nonsystem-dependencies MM": "-MM",
    "generate-dependencies-with-compile MD": "-MD",
    "generate-nonsystem-dependencies-with-compile MMD": "-MMD",
    "generate-dependency-targets MP": "-MP",
    "shared": "-shared",
    "nvidia-only": "--nvidia-only",
    "debug g": "-g",
    "profile pg": "-pg",
    "disable-warnings w": "-w",
    "verbose v": "-v",
    "use_fast_math": " ".join(_precision("use_fast_math")),
    "Wno-deprecated-declarations": "-Wno-deprecated-declarations",
    # Clang always does what these ask, or they concern only NVIDIA's own tools.
    "link m64 device-debug G generate-line-info lineinfo extended-lambda expt-extended-lambda"
    " expt-relaxed-constexpr Wno-deprecated-gpu-targets forward-unknown-to-host-compiler"
    " forward-unknown-to-host-linker forward-unknown-opts allow-unsupported-compiler restrict"
    " extra-device-vectorization resource-usage res-usage keep save-temps source-in-ptx src-in-ptx"
    " dlink-time-opt dlto no-compress display-error-number err-no no-device-link nodlink": "",
}
_OPTIONS: dict[str, Translation] = {
    "output-file o": lambda value: ["-o", value],
    "x": lambda value: ["-x", value],
    "std": lambda value: [f"-std={value}"],
    "optimize O": lambda value: ["-Xarch_host", f"-O{value}"],
    "include-path I": _each("-I"),
    "system-include isystem": _each("-isystem"),
    "pre-include include": _each("-include"),
    "define-macro D": lambda value: _each("-D")(value) if "=" not in value else ["-D", value],
    "undefine-macro U": _each("-U"),
    "library-path L": _each("-L"),
    "library l": _each("-l"),
    "dependency-output MF": lambda value: ["-MF", value],
    "dependency-target-name MT": lambda value: ["-MT", value],
    "compiler-options Xcompiler": _host_flags,
    "linker-options Xlinker": lambda value: [f"-Wl,{word}" for word in _words(value)],
    "options-file optf": lambda value: translate(f"@{path}" for path in value.split(",")),
    "relocatable-device-code rdc": _choice(true="-fgpu-rdc", false="-fno-gpu-rdc"),
    "default-stream": _choice(per_thread="-fgpu-default-stream=per-thread", legacy="", null=""),
    "fmad": lambda value: _precision(f"fmad={value}"),
    "ftz": lambda value: _precision(f"ftz={value}"),
    "prec-div": lambda value: _precision(f"prec-div={value}"),
    "prec-sqrt": lambda value: _precision(f"prec-sqrt={value}"),
    "Werror": lambda value: ["-Werror"] if "all-warnings" in value else [],
    "gpu-code code compiler-bindir ccbin machine threads t cudart cudadevrt maxrregcount"
    " ptxas-options Xptxas nvlink-options Xnvlink Xcudafe Xfatbin Xcicc keep-dir"
    " diag-suppress diag-warn split-compile dopt compress-mode gpu-architecture arch generate-code"
    " gencode": _dropped,
}
_ATTACHED = re.compile(r"-([IDULlOt])(.+)")
_FOR_THE_HOST_COMPILER = re.compile(r"-([fWm].+|pthread|rdynamic)")


def translate(words: Iterable[str]) -> Iterator[str]:
    switches = {name: flags for names, flags in _SWITCHES.items() for name in names.split()}
    options = {name: rule for names, rule in _OPTIONS.items() for name in names.split()}
    arguments = expand_response_files(words)
    for argument in arguments:
        name, equals, value = argument.lstrip("-").partition("=")
        if not argument.startswith("-"):
            yield argument
        elif name in switches and not equals:
            yield from switches[name].split()
        elif name in options:
            value = value if equals else value_of(argument, arguments)
            try:
                yield from options[name](value)
            except KeyError:
                raise UsageError(f"{value!r} is not a value of -{name}") from None
        elif match := _ATTACHED.fullmatch(argument):
            yield from options[match[1]](match[2])
        elif _FOR_THE_HOST_COMPILER.fullmatch(argument):
            yield argument
        else:
            raise UsageError(f"unknown option {argument!r}")
