// The part of the NVIDIA driver's binary interface that hot paths call, as of CUDA 12.0.
// Declaring it here lets the package build where neither the toolkit nor the bindings exist.
#pragma once

#include <cstddef>
#include <cstdint>

namespace anyhip::cuda {

using Result = int;
using Handle = void*;
using Address = std::uint64_t;

constexpr int abi_version = 12000;
constexpr Result success = 0, not_ready = 600, capture_implicit = 906;
constexpr unsigned stream_non_blocking = 1, event_disable_timing = 2;
constexpr unsigned wait_at_least = 0;
constexpr int capture_relaxed = 2;
constexpr int memory_pageable = 0, memory_device = 2, memory_array = 3, memory_unified = 4;
constexpr int pointer_memory_type = 2;
constexpr unsigned user_object_no_sync = 1, user_object_move = 1;
constexpr int attribute_cooperative = 2;

struct Extent {
  unsigned grid_x, grid_y, grid_z, block_x, block_y, block_z, shared;
};

struct LaunchAttribute {
  int id;
  alignas(8) int value[16];
};

struct LaunchConfig {
  Extent extent;
  Handle stream;
  const LaunchAttribute* attributes;
  unsigned attribute_count;
};

struct KernelNode {
  Handle function;
  Extent extent;
  void** parameters;
  void** extra;
  Handle kernel, context;
};

struct CopySide {
  std::size_t x, y, z, level;
  int memory_type;
  void* host;
  Address address;
  Handle array;
  void* reserved;
  std::size_t pitch, rows;
};

struct CopyBox {
  CopySide source, target;
  std::size_t width, height, depth;
};

struct FillBox {
  Address target;
  std::size_t pitch;
  unsigned value, element;
  std::size_t count, height;  // `count` elements in each row.
};

#define ANYHIP_DRIVER_CALLS(CALL)                                                                 \
    CALL(cuCtxGetCurrent, Handle*)                                                                \
    CALL(cuCtxSetCurrent, Handle)                                                                 \
    CALL(cuStreamCreateWithPriority, Handle*, unsigned, int)                                      \
    CALL(cuStreamDestroy, Handle)                                                                 \
    CALL(cuStreamQuery, Handle)                                                                   \
    CALL(cuStreamSynchronize, Handle)                                                             \
    CALL(cuStreamWaitEvent, Handle, Handle, unsigned)                                             \
    CALL(cuStreamIsCapturing, Handle, int*)                                                       \
    CALL(cuThreadExchangeStreamCaptureMode, int*)                                                 \
    CALL(cuStreamWaitValue32, Handle, Address, std::uint32_t, unsigned)                           \
    CALL(cuStreamWriteValue32, Handle, Address, std::uint32_t, unsigned)                          \
    CALL(cuStreamWriteValue64, Handle, Address, std::uint64_t, unsigned)                          \
    CALL(cuEventCreate, Handle*, unsigned)                                                        \
    CALL(cuEventRecord, Handle, Handle)                                                           \
    CALL(cuEventQuery, Handle)                                                                    \
    CALL(cuEventSynchronize, Handle)                                                              \
    CALL(cuEventElapsedTime, float*, Handle, Handle)                                              \
    CALL(cuLaunchKernel, Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,      \
         unsigned, Handle, void**, void**)                                                        \
    CALL(cuLaunchKernelEx, const LaunchConfig*, Handle, void**, void**)                           \
    CALL(cuPointerGetAttributes, unsigned, int*, void**, Address)                                 \
    CALL(cuMemHostAlloc, void**, std::size_t, unsigned)                                           \
    CALL(cuMemExportToShareableHandle, int*, std::uint64_t, int, unsigned long long)              \
    CALL(cuMemAdvise, Address, std::size_t, int, int) \
    CALL(cuMemPrefetchAsync, Address, std::size_t, int, Handle) \
    CALL(cuMemcpyAsync, Address, Address, std::size_t, Handle)                                    \
    CALL(cuMemcpy3DAsync, const CopyBox*, Handle)                                                 \
    CALL(cuMemsetD8Async, Address, std::uint8_t, std::size_t, Handle)                             \
    CALL(cuMemsetD16Async, Address, std::uint16_t, std::size_t, Handle)                           \
    CALL(cuMemsetD32Async, Address, std::uint32_t, std::size_t, Handle)                           \
    CALL(cuMemsetD2D8Async, Address, std::size_t, std::uint8_t, std::size_t, std::size_t, Handle) \
    CALL(cuMemsetD2D16Async, Address, std::size_t, std::uint16_t, std::size_t, std::size_t,       \
         Handle)                                                                                  \
    CALL(cuMemsetD2D32Async, Address, std::size_t, std::uint32_t, std::size_t, std::size_t,       \
         Handle)                                                                                  \
    CALL(cuGraphCreate, Handle*, unsigned)                                                        \
    CALL(cuGraphDestroy, Handle)                                                                  \
    CALL(cuGraphAddEmptyNode, Handle*, Handle, const Handle*, std::size_t)                        \
    CALL(cuGraphAddKernelNode, Handle*, Handle, const Handle*, std::size_t, const KernelNode*)    \
    CALL(cuGraphAddMemcpyNode, Handle*, Handle, const Handle*, std::size_t, const CopyBox*,       \
         Handle)                                                                                  \
    CALL(cuGraphAddMemsetNode, Handle*, Handle, const Handle*, std::size_t, const FillBox*,       \
         Handle)                                                                                  \
    CALL(cuGraphKernelNodeSetAttribute, Handle, int, const void*)                                 \
    CALL(cuGraphInstantiateWithFlags, Handle*, Handle, unsigned long long)                        \
    CALL(cuUserObjectCreate, Handle*, void*, void (*)(void*), unsigned, unsigned)                 \
    CALL(cuGraphRetainUserObject, Handle, Handle, unsigned, unsigned)                             \
    CALL(cuGraphLaunch, Handle, Handle)                                                           \
    CALL(cuGraphExecDestroy, Handle)                                                              \
    CALL(cuGraphExecKernelNodeSetParams, Handle, Handle, const KernelNode*)                       \
    CALL(cuGraphExecMemcpyNodeSetParams, Handle, Handle, const CopyBox*, Handle)                  \
    CALL(cuGraphExecMemsetNodeSetParams, Handle, Handle, const FillBox*, Handle)                  \
    CALL(cuGraphNodeSetEnabled, Handle, Handle, unsigned)

// The calls' addresses, which `bind` fills in.
struct Driver {
#define ANYHIP_DECLARE(name, ...) Result (*name)(__VA_ARGS__);
  ANYHIP_DRIVER_CALLS(ANYHIP_DECLARE)
#undef ANYHIP_DECLARE
};

inline Driver driver;

// Takes the address of cuGetProcAddress. Returns the name of a missing call, or null.
inline const char* bind(std::uintptr_t get_proc_address) {
  using Find = Result (*)(const char*, void*, int, std::uint64_t, int*);
  const auto find = reinterpret_cast<Find>(get_proc_address);
#define ANYHIP_BIND(name, ...) \
    if (find(#name, &driver.name, abi_version, 0, nullptr) || !driver.name) return #name;
  ANYHIP_DRIVER_CALLS(ANYHIP_BIND)
#undef ANYHIP_BIND
  // The form of CUDA 12.8 does not look for errors first, which takes longer than a launch.
  if (void* newer = nullptr; !find("cuEventElapsedTime", &newer, 12080, 0, nullptr) && newer) {
    driver.cuEventElapsedTime = reinterpret_cast<decltype(driver.cuEventElapsedTime)>(newer);
  }
  return nullptr;
}

}  // namespace anyhip::cuda
