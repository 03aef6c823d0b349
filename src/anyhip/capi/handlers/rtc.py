"""Compiling and linking at run time. Code and bitcode are both bundles, which suit every device."""

from __future__ import annotations

import re
import sys

from anyhip.base.errors import CompileError, Error, InvalidValueError
from anyhip.capi import abi, binaries
from anyhip.capi.bridge import handles, raw
from anyhip.capi.bridge.errors import Failure
from anyhip.capi.convert import rtc_options
from anyhip.compiler.bundle import Bundle
from anyhip.compiler.frontend import compiling
from anyhip.compiler.frontend.request import NAMES_TARGET
from anyhip.compiler.toolchain import CUDA_MACROS, HIDE_HIP
from anyhip.runtime.current import enter

_BAD_OPTION = re.compile(r"^\S+: error: (unknown argument|unsupported|invalid (value|integral))")
_HIP_DIALECT = ["-U__CUDA_ARCH__", "-include", "anyhip/rtc.h"]
_CUDA_DIALECT = ["-D__CUDACC__", "-D__CUDACC_RTC__", *HIDE_HIP, *CUDA_MACROS]
_BUNDLE_INPUTS = (abi.HIPRTC_JIT_INPUT_LLVM_BITCODE, abi.HIPRTC_JIT_INPUT_LLVM_BUNDLED_BITCODE)


class Program:
    def __init__(self, source: str, name: str, headers: dict[str, str]) -> None:
        self.source = source
        self.name = name
        self.headers = headers
        self.is_cuda = False
        self.expressions: list[str] = []
        self.log = ""
        self.code = b""
        self.lowered: dict[str, str] = {}

    def compiled(self) -> bytes:
        if not self.code:
            raise Failure(abi.HIPRTC_ERROR_INVALID_PROGRAM, reason="the program is not compiled")
        return self.code


class Link:
    def __init__(self, options: dict[int, int]) -> None:
        self.options = options
        self.parts: list[Bundle] = []
        self.results: list[bytes] = []  # The caller reads these in place until the link goes.

    def log(self, text: str, buffer: int, size: int) -> None:
        """Fill a log's buffer, if the options gave one."""
        address, room = self.options.get(buffer), self.options.get(size, 0) & 0xFFFFFFFF
        if address and room:
            raw.write(address, _encode(text)[: room - 1] + b"\0")


def hiprtcVersion() -> tuple[int, int]:
    return abi.HIP_VERSION_MAJOR, abi.HIP_VERSION_MINOR


def hiprtcCreateProgram(
    source: str, name: str | None, count: int, headers: int, names: int
) -> Program:
    files = dict(zip(_strings(names, count), _strings(headers, count), strict=True))
    return Program(source, name or "default_program", files)


def hiprtcCreateCudaProgram(
    source: str, name: str | None, count: int, headers: int, names: int
) -> Program:
    """NVRTC's call. The source gets CUDA's macros, vector types and warp masks."""
    program = hiprtcCreateProgram(source, name, count, headers, names)
    program.is_cuda = True
    return program


def hiprtcDestroyProgram(address: int) -> None:
    [handle] = raw.numbers(address, 1)
    program = handles.programs.find(handle)
    if program is None:
        raise Failure(abi.HIPRTC_ERROR_INVALID_PROGRAM)
    handles.programs.remove(program)
    raw.write_numbers(address, [0])


def hiprtcAddNameExpression(program: Program, expression: str) -> None:
    if program.code:
        raise Failure(abi.HIPRTC_ERROR_NO_NAME_EXPRESSIONS_AFTER_COMPILATION)
    if not expression.strip():
        raise InvalidValueError("the name expression is empty")
    if expression not in program.expressions:
        program.expressions.append(expression)


def hiprtcCompileProgram(program: Program, count: int, address: int) -> None:
    dialect = _CUDA_DIALECT if program.is_cuda else _HIP_DIALECT
    options = [*dialect, *rtc_options.translate(_strings(address, count))]
    # With no target, the code is for the device as the program knows it.
    is_wide = binaries.has_wide_warps() and binaries.warp_size(enter().device) == 64
    if is_wide and not program.is_cuda and not any(map(NAMES_TARGET.fullmatch, options)):
        options.insert(0, "-mwavefrontsize64")
    program.code, program.lowered = b"", {}
    try:
        bundle, program.log = compiling.compile_text(
            program.source,
            name=program.name,
            options=options,
            headers=program.headers,
            names=program.expressions,
        )
    except CompileError as error:
        program.log = error.args[0]
        bad_option = _BAD_OPTION.match(program.log)
        code = abi.HIPRTC_ERROR_INVALID_OPTION if bad_option else abi.HIPRTC_ERROR_COMPILATION
        raise Failure(code, reason=program.log) from None
    # CuPy takes the code for a string, and cuts off its last byte.
    program.code, program.lowered = bundle.to_bytes() + b"\0", dict(bundle.names)
    if any(option.startswith(("-print-after", "-print-before")) for option in options):
        print(program.log, end="", file=sys.stderr, flush=True)  # Where LLVM's dumps belong.


def hiprtcGetLoweredName(program: Program, expression: str) -> str:
    if not program.code:
        raise Failure(abi.HIPRTC_ERROR_NO_LOWERED_NAMES_BEFORE_COMPILATION)
    if expression not in program.lowered:
        raise Failure(abi.HIPRTC_ERROR_NAME_EXPRESSION_NOT_VALID)
    return program.lowered[expression]


def hiprtcGetProgramLogSize(program: Program) -> int:
    return len(_log(program))


def hiprtcGetProgramLog(program: Program, address: int) -> None:
    raw.write(address, _log(program))


def _log(program: Program) -> bytes:
    """An empty log has no bytes in hiprtc, and its terminator in NVRTC."""
    return _encode(program.log) + b"\0" if program.log or program.is_cuda else b""


def hiprtcGetCodeSize(program: Program) -> int:
    return len(program.compiled())


def hiprtcGetCode(program: Program, address: int) -> None:
    raw.write(address, program.compiled())


hiprtcGetBitcodeSize = hiprtcGetCodeSize
hiprtcGetBitcode = hiprtcGetCode


def hiprtcLinkCreate(count: int, options: int, values: int) -> Link:
    keys, numbers = raw.numbers(options, count, "i"), raw.numbers(values, count)
    return Link(dict(zip(keys, numbers, strict=True)))


def hiprtcLinkAddFile(link: Link, kind: int, path: str, *options: int) -> None:
    _require_bundle_input(kind)
    try:
        with open(path, "rb") as file:
            _add(link, file.read())
    except OSError as error:
        reason = f"cannot read {path}: {error.strerror}"
        raise Failure(abi.HIPRTC_ERROR_PROGRAM_CREATION_FAILURE, reason=reason) from None


def hiprtcLinkAddData(
    link: Link, kind: int, image: int, size: int, *name_and_options: object
) -> None:
    _require_bundle_input(kind)
    if not image or not size:
        raise InvalidValueError("the image is empty")
    _add(link, raw.read(image, size))


def _require_bundle_input(kind: int) -> None:
    if kind not in _BUNDLE_INPUTS:
        raise InvalidValueError(f"only bitcode can be linked, and {kind} is another input type")


def _add(link: Link, data: bytes) -> None:
    try:
        bundle = Bundle.parse(data)
        bundle.require_bitcode()
    except Error as error:
        raise InvalidValueError(error.args[0]) from None
    link.parts.append(bundle)


def hiprtcLinkComplete(link: Link) -> tuple[int, int]:
    errors = abi.HIPRTC_JIT_ERROR_LOG_BUFFER, abi.HIPRTC_JIT_ERROR_LOG_BUFFER_SIZE_BYTES
    link.log("", abi.HIPRTC_JIT_INFO_LOG_BUFFER, abi.HIPRTC_JIT_INFO_LOG_BUFFER_SIZE_BYTES)
    try:
        if not link.parts:
            raise CompileError("nothing was added to the link")
        code = compiling.link(link.parts).to_bytes()
    except CompileError as error:
        link.log(error.args[0], *errors)
        raise Failure(abi.HIPRTC_ERROR_LINKING, reason=error.args[0]) from None
    link.log("", *errors)
    link.results.append(code)
    return raw.address_of(code), len(code)


def hiprtcLinkDestroy(link: Link) -> None:
    handles.links.remove(link)


def _strings(address: int, count: int) -> list[str]:
    if count < 0:
        raise InvalidValueError(f"a count of {count} is negative")
    return [raw.string(each) for each in raw.numbers(address, count)]


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
