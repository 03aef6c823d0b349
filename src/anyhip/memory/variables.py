"""A module's variables in the address space, and the memory of its managed ones (MOD-5)."""

from __future__ import annotations

from collections.abc import Mapping

from anyhip.backend.managed import Migration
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

    migration: Migration | None = None  # What made it, unless it has host pages.


class Variables:
    """The attachment of one module. `managed` gives managed variables that have memory already."""

    def __init__(self, bundle: Bundle, managed: Mapping[str, int] | None = None) -> None:
        self._bundle = bundle
        self._variables = {k: v for each in bundle.passes for k, v in each.variables.items()}
        self._managed = dict(managed or {})
        self._owned: dict[str, ManagedVariable] = {}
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
            memory = self._owned[variable.symbol] = _new_managed(variable.size, device)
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
            drop_managed(memory.address)
            if memory.migration is None:
                host.unmap(memory.address, memory.size)


def open_managed(address: int, size: int, pointer: int) -> int:
    """Let every device use a managed variable of the program, which has host pages. Returns its
    address. If host code finds that at `pointer`, the variable may move."""
    device = process.device(0)
    if pointer and device.backend.migration is not None:
        variable = _new_managed(size, device)
        pages.pack(variable.address, address, size, 1, 1, size, size)
        pages.store(pointer, variable.address)
        pages.unmap_pages(address, size)
    else:
        variable = ManagedVariable(address, max(size, 1), Kind.MANAGED, device)
        host.adopt(variable)
    for observer in OBSERVERS:
        observer.allocated(variable, None)
    return variable.address


def drop_managed(address: int) -> None:
    """Undo `open_managed`. No pending work uses the variable."""
    memory = addresses.find(address)
    if isinstance(memory, ManagedVariable) and memory.migration is not None:
        addresses.remove(memory)
        memory.migration.free(address)
    elif memory is not None:
        host.forget(memory)


def _new_managed(size: int, device: Device) -> ManagedVariable:
    size, migration = max(size, 1), device.backend.migration
    address = host.map_pinned(size, device) if migration is None else migration.allocate(size)
    memory = ManagedVariable(address, size, Kind.MANAGED, device)
    memory.migration = migration
    addresses.add(memory)
    return memory
