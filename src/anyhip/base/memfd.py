"""Sealed files in memory. Pythons built for old systems, such as conda's, lack these names."""

import fcntl
import os

SEAL, SHRINK, GROW, WRITE = 1, 2, 4, 8

_ADD_SEALS, _GET_SEALS = 1033, 1034
_CLOSE_ON_EXEC, _ALLOW_SEALING = 1, 2
_SYS_MEMFD_CREATE = 319


def create(name: str, inheritable: bool = False) -> int:
    flags = _ALLOW_SEALING | (0 if inheritable else _CLOSE_ON_EXEC)
    if hasattr(os, "memfd_create"):
        return os.memfd_create(name, flags)
    import ctypes

    syscall = ctypes.CDLL(None, use_errno=True).syscall
    descriptor: int = syscall(_SYS_MEMFD_CREATE, os.fsencode(name), flags)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


def seal(descriptor: int, seals: int) -> None:
    fcntl.fcntl(descriptor, _ADD_SEALS, seals)


def is_sealed(descriptor: int, seals: int) -> bool:
    return fcntl.fcntl(descriptor, _GET_SEALS) & seals == seals
