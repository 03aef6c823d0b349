"""A module's variables in the address space, and the memory of its managed ones (MOD-5)."""

from __future__ import annotations

from collections.abc import Mapping

from anyhip.backend.seam import Code
from anyhip.base.commands import Copy
from anyhip.compiler.bundle import Bundle
from anyhip.compiler.signature import Variable
from anyhip.memory import host
from anyhip.memory.copies import staging
from anyhip.runtime import process
from anyhip.runtime.device import Device
from anyhip.runtime.observers import OBSERVERS
from anyhip.space import addresses, pages
from anyhip.space.allocation import Allocation, Kind

_POINTER = 8


class ManagedVariable(Allocation):
    """Managed memory that only the end of its module frees."""


class Variables:
    """The attachment of one module. `managed` gives managed variables that have memory already."""

    def __init__(self, bundle: Bundle, managed: Mapping[str, int] | None = None) -> None:
        self._bundle = bundle
        self._variables = {k: v for each in bundle.passes for k, v in each.variables.items()}
        self._managed = dict(managed or {})
        self._owned: dict[str, Allocation] = {}
        self._copies: dict[Device, list[Allocation]] = {}

    def locate(self, code: Code, symbol: str) -> tuple[int, int]:
        """The address and size of what a program sees as the variable."""
        if symbol in self._managed and symbol in self._variables:
            return self._managed[symbol], self._variables[symbol].size
        return code.variable(symbol)

    def loaded(self, device: Device, code: Code) -> None:
        copies = self._copies[device] = []
        capability = device.properties.capability_number
        try:
            for variable in self._bundle.for_device(capability).variables.values():
                if variable.kind == "managed":
                    self._bind(variable, device, code)
                    continue
                address, size = code.variable(variable.symbol)
                if size and addresses.covering(address) is None:  # Else it is another module's.
                    copies.append(Allocation(address, size, Kind.VARIABLE, device))
                    addresses.add(copies[-1])
        except BaseException:
            self.unloaded(device)
            raise

    def _bind(self, variable: Variable, device: Device, code: Code) -> None:
        """Point the device's code at a managed variable, which the first device initialises."""
        commands = []
        if variable.symbol not in self._managed:
            size = max(variable.size, 1)
            memory = ManagedVariable(host.map_pinned(size, device), size, Kind.MANAGED, device)
            addresses.add(memory)
            self._owned[variable.symbol] = memory
            self._managed[variable.symbol] = memory.address
            initial, _ = code.variable(variable.initial_symbol)
            commands.append(Copy(memory.address, initial, variable.size))
        piece = staging.take(_POINTER)
        pages.store(piece.address, device.backend.device_address(self._managed[variable.symbol]))
        pointer, _ = code.variable(variable.symbol)
        commands.append(Copy(pointer, piece.address, _POINTER, owner=piece))
        queue = device.backend.queue(0)  # Its own, so that no stream's work or capture matters.
        try:
            for command in commands:
                queue.submit(command)
            queue.signal(False).wait()
        finally:
            queue.close()

    def unloaded(self, device: Device) -> None:
        for copy in self._copies.pop(device, ()):
            addresses.remove(copy)
        while self._owned and not self._copies:
            symbol, memory = self._owned.popitem()
            del self._managed[symbol]
            host.forget(memory)
            host.unmap(memory.address, memory.size)


def adopt_managed(address: int, size: int) -> None:
    """Let every device use host pages that hold a managed variable of the program."""
    variable = ManagedVariable(address, max(size, 1), Kind.MANAGED, process.device(0))
    host.adopt(variable)
    for observer in OBSERVERS:
        observer.allocated(variable, None)


def drop_managed(address: int) -> None:
    """Undo `adopt_managed`. No pending work uses the variable."""
    memory = addresses.find(address)
    if memory is not None:
        host.forget(memory)
