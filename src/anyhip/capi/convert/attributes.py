"""A device as C sees it: `hipDeviceProp_t`, and the attributes that mostly repeat its fields."""

from __future__ import annotations

from functools import cache

from anyhip.base.errors import InvalidValueError
from anyhip.base.settings import settings
from anyhip.capi import abi, binaries
from anyhip.compiler.options import AMD_32_LANES, AMD_64_LANES
from anyhip.memory import textures
from anyhip.memory.hip_arrays import MAX_1D, MAX_2D, MAX_3D, MAX_LAYERS, MAX_SIDE
from anyhip.runtime.device import Device

_INT_MAX = 2**31 - 1

# Each attribute has the value of the field with its name, unless it is listed here.
_FIELDS = {
    "ComputeCapabilityMajor": ("major", 0),
    "ComputeCapabilityMinor": ("minor", 0),
    "KernelExecTimeout": ("kernelExecTimeoutEnabled", 0),
    "MaxPitch": ("memPitch", 0),
    "MaxRegistersPerBlock": ("regsPerBlock", 0),
    "MaxRegistersPerMultiprocessor": ("regsPerMultiprocessor", 0),
    "MaxSharedMemoryPerBlock": ("sharedMemPerBlock", 0),
    "PhysicalMultiProcessorCount": ("multiProcessorCount", 0),
    "TotalConstantMemory": ("totalConstMem", 0),
    **{f"MaxBlockDim{axis}": ("maxThreadsDim", index) for index, axis in enumerate("XYZ")},
    **{f"MaxGridDim{axis}": ("maxGridSize", index) for index, axis in enumerate("XYZ")},
    **{
        f"MaxTexture{rank}D{side}": (f"maxTexture{rank}D", index)
        for rank in (1, 2, 3)
        for index, side in enumerate(["Width", "Height", "Depth"][:rank])
    },
}


@cache
def properties(device: Device) -> abi.hipDeviceProp_t:
    """The device's description. It is shared, so do not change it."""
    given = device.properties
    pools = settings().pools
    warp_size = binaries.warp_size(device)
    made = abi.hipDeviceProp_t(
        name=given.name.encode()[:255],
        gcnArchName=(AMD_64_LANES if warp_size == 64 else AMD_32_LANES).encode(),
        uuid=abi.hipUUID(bytes=given.uuid),
        totalGlobalMem=given.memory,
        totalConstMem=given.constant_memory,
        sharedMemPerBlock=given.shared_per_block,
        sharedMemPerBlockOptin=given.shared_per_block,
        sharedMemPerMultiprocessor=given.shared_per_multiprocessor,
        maxSharedMemoryPerMultiProcessor=given.shared_per_multiprocessor,
        regsPerBlock=given.registers_per_block,
        regsPerMultiprocessor=given.registers_per_block,
        warpSize=warp_size,
        multiProcessorCount=given.multiprocessors,
        maxThreadsPerBlock=given.max_threads_per_block,
        maxThreadsPerMultiProcessor=given.max_threads_per_multiprocessor,
        maxBlocksPerMultiProcessor=given.max_blocks_per_multiprocessor,
        maxThreadsDim=given.max_block,
        maxGridSize=[min(size, _INT_MAX) for size in given.max_grid],
        clockRate=given.clock_rate,
        clockInstructionRate=given.clock_rate,
        memoryClockRate=given.memory_clock_rate,
        memoryBusWidth=given.memory_bus_width,
        l2CacheSize=given.l2_cache,
        memPitch=_INT_MAX,
        textureAlignment=textures.ALIGNMENT,
        texturePitchAlignment=textures.PITCH_ALIGNMENT,
        surfaceAlignment=textures.ALIGNMENT,
        asyncEngineCount=2,
        singleToDoublePrecisionPerfRatio=2,
        memoryPoolsSupported=pools,
        memoryPoolSupportedHandleTypes=abi.hipMemHandleTypePosixFileDescriptor * pools,
        canUseHostPointerForRegisteredMem=device.backend.pinned_pages is None,
        concurrentManagedAccess=given.host_visible or device.backend.migration is not None,
        isLargeBar=given.host_visible,
        hostNativeAtomicSupported=given.host_visible,
    )
    made.major, made.minor = given.capability
    made.pciDomainID, made.pciBusID, made.pciDeviceID = given.pci
    _set_features(made)
    _set_array_limits(made)
    return made


def _set_features(made: abi.hipDeviceProp_t) -> None:
    made.canMapHostMemory = made.hostRegisterSupported = 1
    made.concurrentKernels = made.deviceOverlap = made.streamPrioritiesSupported = 1
    made.managedMemory = made.directManagedMemAccessFromHost = 1
    made.unifiedAddressing = made.cooperativeLaunch = made.ipcEventSupported = 1
    for name in vars(abi.hipDeviceProp_t):
        if name.startswith("cooperativeMultiDevice"):
            setattr(made, name, 1)
    made.globalL1CacheSupported = made.localL1CacheSupported = 1
    for name in vars(abi.hipDeviceArch_t):
        if name.startswith("has") and name != "hasDynamicParallelism":
            setattr(made.arch, name, 1)


def _set_array_limits(made: abi.hipDeviceProp_t) -> None:
    made.maxTexture1D, made.maxTexture1DLinear = MAX_1D, textures.MAX_LINEAR
    made.maxTexture1DMipmap = made.maxSurface1D = MAX_SIDE
    made.maxTexture1DLayered = made.maxSurface1DLayered = MAX_SIDE, MAX_LAYERS
    made.maxTexture2D = made.maxSurface2D = MAX_2D
    made.maxTexture2DMipmap = made.maxTexture2DGather = MAX_SIDE, MAX_SIDE
    made.maxTexture2DLinear = textures.MAX_PITCHED
    made.maxTexture2DLayered = made.maxSurface2DLayered = MAX_SIDE, MAX_SIDE, MAX_LAYERS
    made.maxTextureCubemap = made.maxSurfaceCubemap = MAX_SIDE
    made.maxTextureCubemapLayered = made.maxSurfaceCubemapLayered = MAX_SIDE, MAX_LAYERS // 6 * 6
    made.maxTexture3D = made.maxTexture3DAlt = made.maxSurface3D = MAX_3D


@cache
def attribute(device: Device, number: int) -> int:
    """The value of a `hipDeviceAttribute_t`."""
    beyond_fields = {
        abi.hipDeviceAttributeWallClockRate: device.properties.wall_clock_rate,
        abi.hipDeviceAttributeCanUseStreamWaitValue: 1,
        abi.hipDeviceAttributeFineGrainSupport: 1,
        abi.hipDeviceAttributeImageSupport: 1,
        abi.hipDeviceAttributeVirtualMemoryManagementSupported: 1,
    }
    if number in beyond_fields:
        return beyond_fields[number]
    if number not in _sources():
        raise InvalidValueError(f"{number} is not a device attribute")
    field, index = _sources()[number]
    value = getattr(properties(device), field)
    return int(min(value if isinstance(value, int) else value[index], _INT_MAX))


@cache
def _sources() -> dict[int, tuple[str, int]]:
    fields = {name.lower(): (name, 0) for name in vars(abi.hipDeviceProp_t)}
    fields |= {name.lower(): source for name, source in _FIELDS.items()}
    names = {f"hipdeviceattribute{name}": source for name, source in fields.items()}
    return {
        value: names[name.lower()] for name, value in vars(abi).items() if name.lower() in names
    }
