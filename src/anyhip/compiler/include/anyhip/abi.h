// What a kernel lowered for the CPU and the queue worker that runs it know of each other.
// Plain C. Lowered code is only cached, never stored, so this may change.
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// One launch. Every worker that runs some of its blocks reads it; none writes it.
typedef struct anyhip_launch {
  uint32_t grid[3];
  uint32_t block[3];
  uint32_t dynamic_shared_bytes;
  uint32_t cooperative;   // 1 if all blocks run at once, each on a worker of its own
  const void* arguments;  // laid out as a C struct of the parameters; 16-byte aligned
  uint64_t start_time;    // `clock` when the first block began
  void* device;           // the back end's own; kernels never look inside
} anyhip_launch;

typedef struct anyhip_worker anyhip_worker;

// The kernel library. Kernels hold nothing that needs cleaning up, so a worker may leave one by
// longjmp, from here or from a signal handler, even while it runs on a stack inside `scratch`.
typedef struct anyhip_library {
  // At least `bytes` of this worker's own memory, page-aligned, with any contents, valid until the
  // next call. It holds shared memory, suspended threads and fiber stacks. Each call of an entry
  // asks at most once, for up to some hundred MiB of which it may touch little. Fails as `trap` does.
  void* (*scratch)(anyhip_worker*, uint64_t bytes);
  // `arguments` holds the promoted values one after another, each at its natural alignment.
  int32_t (*print)(anyhip_worker*, const char* format, const void* arguments);
  // These two do not return. `ids` holds blockIdx, then threadIdx.
  void (*assert_fail)(anyhip_worker*, const char* expression, const char* file, uint32_t line, const char* function,
                      const uint32_t ids[6]);
  void (*trap)(anyhip_worker*);
  void* (*allocate)(anyhip_worker*, uint64_t bytes);
  void (*release)(anyhip_worker*, void* block);
  // Monotonic nanoseconds.
  uint64_t (*clock)(anyhip_worker*);
  // Called between the turns of a wait, with 0 if the kernel named no time. It may return early,
  // and is the place to leave a kernel whose launch has failed on another worker.
  void (*pause)(anyhip_worker*, uint32_t nanoseconds);
  // Called once for each block of a cooperative launch; returns when all unfinished blocks have called.
  void (*grid_sync)(anyhip_worker*);
} anyhip_library;

// The head of a worker's state; the back end keeps the rest after it.
struct anyhip_worker {
  const anyhip_library* library;
  uint32_t processor;  // below the device's multiprocessor count
};

// Runs blocks `first` to `last` - 1 (never none), numbered with x fastest. Longer ranges are faster.
// It needs up to 1 MiB of stack, beside what the kernel's own recursion takes.
typedef void (*anyhip_entry)(const anyhip_launch*, anyhip_worker*, uint64_t first, uint64_t last);

#ifdef __cplusplus
}
#endif
