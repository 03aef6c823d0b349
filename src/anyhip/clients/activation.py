"""Watches for a client's import, and costs nothing until then."""

from __future__ import annotations

import os
import sys
from importlib import import_module

TYPE_CHECKING = False  # `typing` would slow every start.
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

_STARTUP = os.path.join(os.path.dirname(__file__), "startup")
# What runs before a module is imported, and after. Each is a function of this package.
_BEFORE = {
    "cupy": "cupy_support.prepare",
    "cupy_backends": "cupy_support.prepare",
    "cupy.random._generator_api": "cupy_support.load_distributions",
    "hip": "rocm.provide",
    "rocm": "rocm.provide",
}
_AFTER = {"cupy": "cupy_support.adapt"}


def variables() -> dict[str, str]:
    """What makes Pythons that start later `activate`."""
    rest = os.environ["PYTHONPATH"].split(":") if os.environ.get("PYTHONPATH") else []
    return {"PYTHONPATH": ":".join(dict.fromkeys([_STARTUP, *rest]))}


def activate() -> None:
    if _Watcher not in sys.meta_path:
        sys.meta_path.insert(0, _Watcher)


def _function(name: str) -> Callable[[], None]:
    module, _, name = name.partition(".")
    function: Callable[[], None] = getattr(import_module(f"anyhip.clients.{module}"), name)
    return function


class _Watcher:
    """Finds nothing itself. It wraps the loaders that others find."""

    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _BEFORE:
            return None
        others = (each for each in sys.meta_path if each is not _Watcher)
        spec = next(filter(None, (each.find_spec(name, path, target) for each in others)), None)
        if spec is not None and spec.origin is not None:
            spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, inner: object) -> None:
        self._inner = inner

    def __getattr__(self, name: str) -> Callable[..., ModuleType]:
        method: Callable[..., ModuleType] = getattr(self._inner, name)
        return method

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        _function(_BEFORE[spec.name])()
        return self.__getattr__("create_module")(spec)

    def exec_module(self, module: ModuleType) -> None:
        self.__getattr__("exec_module")(module)
        if module.__name__ in _AFTER:
            _function(_AFTER[module.__name__])()
