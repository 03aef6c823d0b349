// Where a thread is in its launch, and what it does with its block: barriers, fences and clocks.
#pragma once

#include <anyhip/primitives.h>
#include <anyhip/vector_types.h>

// threadIdx and its kin hold nothing: reading .x calls a primitive.
#define ANYHIP_AXIS(primitive, axis)                                                     \
  static ANYHIP_DEVICE unsigned get_##axis() { return __anyhip_##primitive##_##axis(); } \
  __declspec(property(get = get_##axis)) unsigned axis;
#define ANYHIP_PLACE(variable, Type, primitive)                \
  namespace anyhip {                                           \
  struct Type {                                                \
    ANYHIP_AXIS(primitive, x)                                  \
    ANYHIP_AXIS(primitive, y)                                  \
    ANYHIP_AXIS(primitive, z)                                  \
    ANYHIP_DEVICE operator dim3() const { return {x, y, z}; }  \
    ANYHIP_DEVICE operator uint3() const { return {x, y, z}; } \
  };                                                           \
  }                                                            \
  constexpr anyhip::Type variable{};
ANYHIP_PLACE(threadIdx, ThreadIdx, thread)
ANYHIP_PLACE(blockIdx, BlockIdx, block)
ANYHIP_PLACE(blockDim, BlockDim, block_dim)
ANYHIP_PLACE(gridDim, GridDim, grid_dim)
#undef ANYHIP_PLACE
#undef ANYHIP_AXIS

#define hipThreadIdx_x (__anyhip_thread_x())
#define hipThreadIdx_y (__anyhip_thread_y())
#define hipThreadIdx_z (__anyhip_thread_z())
#define hipBlockIdx_x (__anyhip_block_x())
#define hipBlockIdx_y (__anyhip_block_y())
#define hipBlockIdx_z (__anyhip_block_z())
#define hipBlockDim_x (__anyhip_block_dim_x())
#define hipBlockDim_y (__anyhip_block_dim_y())
#define hipBlockDim_z (__anyhip_block_dim_z())
#define hipGridDim_x (__anyhip_grid_dim_x())
#define hipGridDim_y (__anyhip_grid_dim_y())
#define hipGridDim_z (__anyhip_grid_dim_z())

ANYHIP_DEVICE unsigned __smid() { return __anyhip_processor(); }
ANYHIP_DEVICE unsigned __isShared(const void* address) { return __anyhip_is_shared(address); }

// A macro, since clang has a builtin of this name that only NVIDIA can run.
#define __syncthreads __anyhip_barrier
ANYHIP_DEVICE int __syncthreads_count(int predicate) { return __anyhip_barrier_count(predicate != 0); }
ANYHIP_DEVICE int __syncthreads_or(int predicate) { return __syncthreads_count(predicate) != 0; }
ANYHIP_DEVICE int __syncthreads_and(int predicate) { return __syncthreads_count(!predicate) == 0; }

// One of the block's 16 barriers, for all its threads or for a multiple of 32.
ANYHIP_DEVICE void __barrier_sync(unsigned id) { asm volatile("barrier.sync %0;" ::"r"(id) : "memory"); }
ANYHIP_DEVICE void __barrier_sync_count(unsigned id, unsigned threads) {
  asm volatile("barrier.sync %0, %1;" ::"r"(id), "r"(threads) : "memory");
}

ANYHIP_DEVICE void __threadfence_block() { __anyhip_fence_block(); }
ANYHIP_DEVICE void __threadfence() { __anyhip_fence_device(); }
ANYHIP_DEVICE void __threadfence_system() { __anyhip_fence_system(); }

ANYHIP_DEVICE long long clock64() { return __anyhip_clock(); }
ANYHIP_DEVICE long long __clock64() { return clock64(); }
ANYHIP_DEVICE long long __clock() { return clock64(); }
ANYHIP_DEVICE long long wall_clock64() { return __anyhip_wall_clock(); }
ANYHIP_DEVICE void __nanosleep(unsigned nanoseconds) { __anyhip_sleep(nanoseconds); }

__attribute__((noreturn)) ANYHIP_DEVICE void __trap() { __anyhip_trap(); }

// The builtins of AMD's compiler that mean something on any device.
ANYHIP_DEVICE void __builtin_amdgcn_s_barrier() { __anyhip_barrier(); }
ANYHIP_DEVICE void __builtin_amdgcn_s_sleep(int units_of_64_cycles) { __anyhip_sleep(64 * units_of_64_cycles); }
