"""Host code that asks for a managed variable's address at each use, as nvcc's does.

clang's code reads the address from a pointer that is set before `main`. The variable could then
never move into a GPU's managed memory, which exists only once the runtime has started.
"""

import re
from collections.abc import Iterable

from anyhip.compiler import header_libraries, toolchain
from anyhip.compiler.frontend import inputs

_REGISTER = b"__hipRegisterManagedVar"
_STORAGE = re.compile(rb'(?m)^(@"?[^\n=]*)\.managed("?) = ')
_LOAD = re.compile(rb'= load ptr, ptr (@"[^"]*"|@[\w$.]+), align \d+')
# The answer never changes, so loops need ask only once.
_DECLARATION = b"declare ptr @__anyhipManagedAddress(ptr) nounwind willreturn memory(none)\n"


def are_defined_in(host_code: bytes) -> bool:
    return _REGISTER in host_code


def may_be_declared_in(files: Iterable[str]) -> bool:
    """One that another file defines leaves no trace in the object."""
    ours = toolchain.INCLUDE, *header_libraries.folders()
    return any(b"__managed__" in inputs.contents(f) for f in files if not f.startswith(ours))


def asking_for_addresses(host_ir: bytes) -> bytes:
    pointers = {name + quote for name, quote in _STORAGE.findall(host_ir)}

    def ask(load: re.Match[bytes]) -> bytes:
        is_managed = load[1] in pointers
        return b"= call ptr @__anyhipManagedAddress(ptr %b)" % load[1] if is_managed else load[0]

    movable = _LOAD.sub(ask, host_ir).replace(b"@" + _REGISTER, b"@__anyhipRegisterMovableVar")
    return movable + _DECLARATION
