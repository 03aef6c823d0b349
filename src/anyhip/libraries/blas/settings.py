"""Versions and workspaces."""

from __future__ import annotations

from anyhip.base.errors import InvalidValueError
from anyhip.libraries.call import Call
from anyhip.libraries.operands import require_memory

_VERSION = 12, 9, 1  # As the header has it.


def version(call: Call) -> int:
    major, minor, patch = _VERSION
    return major * 10000 + minor * 100 + patch


def GetVersion(call: Call) -> None:
    call.store("version", version(call))


def GetProperty(call: Call) -> None:
    if not 0 <= call.type < len(_VERSION):
        raise InvalidValueError(f"{call.type} is no property of a library")
    call.store("value", _VERSION[call.type])


def SetWorkspace(call: Call) -> None:
    """It is only checked: the libraries beneath bring their own."""
    if call.workspace % 256:
        raise InvalidValueError("a workspace must be aligned to 256 bytes")
    if call.workspace and call.size:
        require_memory("the workspace", call.workspace, call.size)
