"""Kernel nodes as C describes them: their parameters and attributes (GRAPH-5, GRAPH-7)."""

from __future__ import annotations

from collections.abc import Mapping
from struct import pack_into
from typing import Any, NamedTuple

from anyhip.base.commands import Launch, Shape, make_shape
from anyhip.base.errors import InvalidValueError
from anyhip.capi import abi, binaries
from anyhip.capi.bridge import raw
from anyhip.capi.bridge.launch_arguments import pack
from anyhip.graph.model import Node
from anyhip.graph.work import NodeType, Work
from anyhip.runtime.current import enter

_BUFFER_POINTER, _BUFFER_SIZE, _END = 1, 2, 3
_WINDOW = abi.hipKernelNodeAttributeAccessPolicyWindow
_COOPERATIVE = abi.hipKernelNodeAttributeCooperative
_PRIORITY = abi.hipKernelNodeAttributePriority
ATTRIBUTES = _WINDOW, _COOPERATIVE, _PRIORITY


class Given(NamedTuple):
    """What a launch does not tell of its node."""

    function: int = 0
    is_packed: bool = False  # Its arguments came through `extra`.
    window: abi.hipAccessPolicyWindow | None = None
    priority: int = 0
    cooperative: int = 0  # The attribute's exact value, which may be any true one.
    hints: Mapping[int, Any] = {}  # CUDA's attributes, but for that one.


def function_of(params: abi.hipKernelNodeParams) -> int:
    """The driver's form may name a library's kernel instead."""
    return params.func or getattr(params, "kern", 0)


def kernel_work(params: abi.hipKernelNodeParams, old: Work | None = None) -> Work:
    """Work for the current device. Attributes carry over from the work that it replaces."""
    function = function_of(params)
    if not function:
        raise InvalidValueError("a kernel node needs a function")
    kernel, device = binaries.kernel(function), enter().device
    cooperative = False
    given = Given(function, bool(params.extra))
    if old is not None and old.device is not None:
        device, cooperative = old.device, old.value.shape.cooperative
        given = given_of(old)._replace(function=given.function, is_packed=given.is_packed)
    (x, y, z), (width, height, depth) = params.gridDim, params.blockDim
    shape = make_shape(x, y, z, width, height, depth, params.sharedMemBytes, cooperative)
    launch = kernel.launch(device, shape, pack(kernel, params.kernelParams, params.extra), None)
    return Work(NodeType.KERNEL, launch, device, given=given)


def kernel_params(node: Node) -> abi.hipKernelNodeParams:
    """The arguments lie in memory that the node lends. Editing it changes nothing until a set."""
    work = node.require(NodeType.KERNEL)
    launch: Launch = work.value
    given, shape, size = given_of(work), launch.shape, len(launch.arguments)
    signature = launch.kernel.signature or launch.kernel.function(work.device).signature
    table = size + -size % 8  # After the arguments come the pointers to them.
    lent = node.lend(table + 8 * max(len(signature.parameters), 6))
    lent[:size] = launch.arguments
    start = raw.address_of(lent)
    params = abi.hipKernelNodeParams(
        func=given.function or binaries.host_function(launch.kernel),
        gridDim=shape.grid,
        blockDim=shape.block,
        sharedMemBytes=shape.shared,
    )
    if given.is_packed:
        words = [_BUFFER_POINTER, start, _BUFFER_SIZE, start + table + 40, _END, size]
        params.extra = start + table
    else:
        words = [start + parameter.offset for parameter in signature.parameters]
        params.kernelParams = start + table
    pack_into(f"{len(words)}Q", lent, table, *words)
    return params


def get_attribute(work: Work, attribute: int) -> abi.hipLaunchAttributeValue:
    given, value = given_of(work), abi.hipLaunchAttributeValue()
    if attribute == _WINDOW:
        value.accessPolicyWindow = given.window or abi.hipAccessPolicyWindow()
    elif attribute == _PRIORITY:
        value.priority = given.priority
    elif attribute == _COOPERATIVE:
        value.cooperative = given.cooperative or work.value.shape.cooperative
    else:
        raise InvalidValueError(f"{attribute} is not an attribute of kernel nodes")
    return value


def with_attribute(work: Work, attribute: int, value: abi.hipLaunchAttributeValue) -> Work:
    given, launch = given_of(work), work.value
    if attribute == _WINDOW:
        _check_window(value.accessPolicyWindow)
        given = given._replace(window=value.accessPolicyWindow.copy())
    elif attribute == _PRIORITY:
        given = given._replace(priority=value.priority)
    elif attribute == _COOPERATIVE:
        given = given._replace(cooperative=value.cooperative)
        old: Shape = launch.shape
        shape = make_shape(*old.grid, *old.block, old.shared, bool(value.cooperative))
        launch = launch.kernel.launch(work.device, shape, launch.arguments, launch.resources)
    else:
        raise InvalidValueError(f"{attribute} is not an attribute of kernel nodes")
    return Work(NodeType.KERNEL, launch, work.device, given)


def _check_window(window: abi.hipAccessPolicyWindow) -> None:
    """Refuse an access window that makes no sense, or that the device lacks (GRAPH-8)."""
    if not 0 <= window.hitRatio <= 1:
        raise InvalidValueError(f"a window cannot have a hit ratio of {window.hitRatio}")
    if window.missProp == abi.hipAccessPropertyPersisting:
        raise InvalidValueError("misses cannot persist")
    if window.num_bytes:
        raise InvalidValueError("hipDeviceAttributeAccessPolicyMaxWindowSize is 0")


def given_of(work: Work) -> Given:
    given: Given = work.given or Given()
    return given
