"""A kernel apart from any device, and the checks that turn it into a launch."""

from __future__ import annotations

from typing import TYPE_CHECKING

from anyhip.base.clock import Resource
from anyhip.base.commands import Function, Launch, Shape, make_launch
from anyhip.base.errors import InvalidValueError, Status

if TYPE_CHECKING:
    from anyhip.compiler.signature import Signature
    from anyhip.runtime.device import Device
    from anyhip.runtime.module import Module


class DeviceKernel:
    """A kernel on one device, with the limits that its launches must keep."""

    def __init__(self, kernel: Kernel, device: Device, function: Function) -> None:
        properties = device.properties
        self.device = device
        self.gpu = properties.cuda_ordinal
        self.function = function
        self.name = kernel.name
        self.grid_x, self.grid_y, self.grid_z = properties.max_grid
        self.block_x, self.block_y, self.block_z = properties.max_block
        self.threads = min(function.max_threads, properties.max_threads_per_block)
        self.shared = properties.shared_per_block - min(
            function.static_shared, properties.shared_per_block
        )

    def validate(self, shape: Shape) -> None:
        if not (
            0 < shape.grid_x <= self.grid_x
            and 0 < shape.grid_y <= self.grid_y
            and 0 < shape.grid_z <= self.grid_z
        ):
            self._refuse_extent("grid", shape.grid, self.device.properties.max_grid)
        if not (
            0 < shape.block_x <= self.block_x
            and 0 < shape.block_y <= self.block_y
            and 0 < shape.block_z <= self.block_z
        ):
            self._refuse_extent("block", shape.block, self.device.properties.max_block)
        threads = shape.block_x * shape.block_y * shape.block_z
        if threads > self.threads:
            self._refuse(
                f"a block of {threads} threads is over the limit of {self.threads}",
                Status.hipErrorInvalidConfiguration,
            )
        if shape.shared > self.shared:
            self._refuse(
                f"{shape.shared} bytes of dynamic shared memory are over the {self.shared} "
                f"that its {self.function.static_shared} static bytes leave",
                Status.hipErrorInvalidValue,
            )
        if shape.cooperative:
            self._check_resident(shape.grid, threads, shape.shared)

    def _check_resident(self, grid: tuple[int, int, int], threads: int, shared: int) -> None:
        blocks = grid[0] * grid[1] * grid[2]
        each = self.function.resident_blocks(threads, shared)
        limit = each * self.device.properties.multiprocessors
        if blocks > limit:
            self._refuse(
                f"a cooperative launch has {blocks} blocks, but only {limit} can run at once",
                Status.hipErrorCooperativeLaunchTooLarge,
            )

    def _refuse_extent(self, what: str, given: tuple[int, ...], limit: tuple[int, ...]) -> None:
        self._refuse(
            f"the {what} is {given}, but must be from (1, 1, 1) to {limit}",
            Status.hipErrorInvalidConfiguration,
        )

    def _refuse(self, reason: str, status: Status) -> None:
        raise InvalidValueError(f"cannot launch {self.name} on {self.device!r}: {reason}", status)


class Kernel:
    """Finds its code for whichever device runs it (GRAPH-6). Get one from `Module.kernel`."""

    def __init__(self, module: Module, symbol: str, signature: Signature | None) -> None:
        self.module = module
        self.symbol = symbol
        self.signature = signature  # None for another compiler's image.
        self.name = symbol if signature is None else signature.name
        self._by_device: dict[Device, DeviceKernel] = {}
        self._latest: DeviceKernel | None = None

    def function(self, device: Device) -> Function:
        """The code for the device. The first call compiles or loads it, on this thread."""
        return self._on(device).function

    def launch(
        self, device: Device, shape: Shape, arguments: bytes, resources: list[Resource] | None
    ) -> Launch:
        """The command that runs this on the device. Raises if the shape is past its limits."""
        loaded = self._latest
        if loaded is None or loaded.device is not device:
            loaded = self._on(device)
            if self.signature is not None and self.signature.launches_kernels:
                # It never becomes the latest, so every fast path passes it by.
                from anyhip.runtime.nested_launches import driver_of

                loaded.validate(shape)
                launch = make_launch(self, loaded.function, shape, arguments, resources)
                launch.owner = driver_of(launch, device)
                return launch
            self._latest = loaded
        loaded.validate(shape)
        return make_launch(self, loaded.function, shape, arguments, resources)

    def _on(self, device: Device) -> DeviceKernel:
        loaded = self._by_device.get(device)
        if loaded is None:
            function = self.module.code(device).function(self.symbol)
            loaded = self._by_device[device] = DeviceKernel(self, device, function)
        return loaded

    def forget(self) -> None:
        """The module is being unloaded."""
        self._by_device = {}
        self._latest = None
