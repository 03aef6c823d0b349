// What a grid knows of the others in a cooperative launch on several devices.
// Stored code has this layout, and capi/handlers/multi_device.py fills it in.
#pragma once

namespace anyhip {

struct MultiGrid {
  // In pinned memory: how often each grid has arrived. Each has its own, since devices need not
  // have atomic operations between them.
  struct alignas(64) Arrivals {
    unsigned count;
  }* arrivals;
  // These are 0 in any other launch.
  unsigned rank, grids;
  unsigned threads_before, other_threads;

  // For one thread of each grid.
  __device__ void meet() const {
    const unsigned turn = __atomic_load_n(&arrivals[rank].count, __ATOMIC_RELAXED) + 1;
    __threadfence_system();
    __atomic_store_n(&arrivals[rank].count, turn, __ATOMIC_RELAXED);
    for (unsigned other = 0; other < grids; ++other)
      while (int(__atomic_load_n(&arrivals[other].count, __ATOMIC_RELAXED) - turn) < 0) continue;
    __threadfence_system();
  }
};

__device__ inline const MultiGrid& multi_grid() {
  static __device__ MultiGrid state __asm__("__anyhip_multi_grid");
  return state;
}

}  // namespace anyhip
