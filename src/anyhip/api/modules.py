"""Compiling source text, and finding its kernels."""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import partial
from typing import NoReturn

from anyhip.api.kernels import Kernel
from anyhip.base.errors import ArgumentError, InvalidValueError, Status
from anyhip.compiler.bundle import Bundle, bind_variables
from anyhip.compiler.frontend.compiling import compile_source
from anyhip.compiler.frontend.request import resolve_native
from anyhip.compiler.signature import Variable
from anyhip.memory.variables import Variables
from anyhip.runtime import process
from anyhip.runtime.device import Device
from anyhip.runtime.module import Module as CoreModule


class Module:
    """Compiled source. It runs on every device, and each device has its own variables."""

    def __init__(self, compile_with: partial[Bundle], names: tuple[str, ...], prints: bool) -> None:
        self._prints = prints
        self._compile_with = compile_with
        self._bundle = compile_with(names=names)
        self._signatures = {k: v for each in self._bundle.passes for k, v in each.kernels.items()}
        self._core = CoreModule(self._bundle, Variables(self._bundle))
        self._kernels: dict[str, Kernel] = {}

    def __repr__(self) -> str:
        return f"<Module of {', '.join(self.kernel_names) or 'no kernels'}>"

    def __reduce__(self) -> NoReturn:
        raise ArgumentError("a Module cannot be copied or pickled: compile its source again")

    @property
    def kernel_names(self) -> list[str]:
        """Its kernels. A template is among them only where something instantiated it."""
        return sorted({signature.name for signature in self._signatures.values()})

    def kernel(self, name: str) -> Kernel:
        """A kernel by its C++ name, such as `saxpy` or `blas::scale<float>`, or by its symbol.

        A template that `compile` was not told of costs one more compilation, which is cached.
        """
        if not isinstance(name, str):
            raise ArgumentError(f"a kernel's name is a string, not {name!r}")
        kernel = self._kernels.get(name)
        if kernel is None:
            module, bundle, symbol = self._core, self._bundle, self._symbol(name)
            if symbol is None:
                bundle = self._compile_with(names=(name,))
                module, symbol = _Extension(bundle, self._core, self._bundle), bundle.names[name]
            signature = self._signatures.get(symbol) or bundle.kernels[symbol]
            kernel = Kernel(module.kernel(symbol), signature, self._prints)
            self._kernels[name] = kernel
        return kernel

    def _symbol(self, name: str) -> str | None:
        """The kernel's symbol, or None if it is a template that must be instantiated first."""
        kernels = self._signatures
        symbol = self._bundle.names.get(name, name)
        if symbol in kernels:
            return symbol
        symbols = [each.symbol for each in kernels.values() if each.name == name]
        if len(symbols) > 1:
            raise InvalidValueError(
                f"{name} is overloaded: ask for one of the symbols {', '.join(symbols)}"
            )
        if not symbols and "<" not in name:
            raise InvalidValueError(
                f"the module has no kernel {name!r}. It has: {', '.join(self.kernel_names)}. "
                f"A template needs its arguments, as in '{name}<float>'",
                Status.hipErrorNotFound,
            )
        return symbols[0] if symbols else None


class _Extension(CoreModule):
    """The same source with one more instantiation. It uses the first module's variables."""

    def __init__(self, bundle: Bundle, base: CoreModule, base_bundle: Bundle) -> None:
        self._bundle, self._base, self._base_bundle = bundle, base, base_bundle
        own = [each._replace(variables=self._unshared(each)) for each in bundle.passes]
        super().__init__(bundle, Variables(Bundle.of(own)))

    def _unshared(self, bundle: Bundle) -> dict[str, Variable]:
        shared = self._base_bundle.for_device(bundle.target.capability).variables
        return {key: each for key, each in bundle.variables.items() if key not in shared}

    def image_for(self, device: Device) -> Bundle:
        shared = self._base_bundle.for_device(device.properties.capability_number).variables
        addresses = {key: self._base.code(device).variable(key)[0] for key in shared}
        return bind_variables(self._bundle, addresses)


def compile(
    source: str,
    *,
    options: Iterable[str] = (),
    include_dirs: Iterable[str | os.PathLike[str]] = (),
    kernels: Iterable[str] = (),
) -> Module:
    """Compile HIP or CUDA C++ text, or take it from the cache.

    `options` are compiler flags, such as `-DN=4`. `kernels` names template instances, such as
    `scale<float>`, to compile in the same pass.
    """
    if not isinstance(source, str):
        raise ArgumentError(f"the source is a string of C++, not a {type(source).__name__}")
    compile_with = partial(
        compile_source,
        source,
        options=resolve_native(_strings("options", options), process.capabilities),
        include_dirs=tuple(map(os.path.abspath, _strings("include_dirs", include_dirs))),
    )
    return Module(compile_with, _strings("kernels", kernels), "printf" in source)


def _strings(what: str, values: Iterable[str | os.PathLike[str]]) -> tuple[str, ...]:
    try:
        if not isinstance(values, str):
            return tuple(map(os.fsdecode, values))
    except TypeError:
        pass
    raise ArgumentError(f"{what} takes a list of strings, not {values!r}")
