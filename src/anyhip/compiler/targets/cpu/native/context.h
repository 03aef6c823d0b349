// What lowered device code knows of the threads that it is running. Every function gets a pointer
// to it; where all calls are inlined, the optimiser dissolves it into registers.
#pragma once

#include <anyhip/abi.h>
#include <stdbool.h>

#define INLINE __attribute__((always_inline))

enum { WARP = 32, LINE = 64 };

typedef struct {
  uint32_t x, y, z;
} triple;

// What the passes found out about a kernel. It is constant, so each runner folds to fit it.
typedef struct {
  uint64_t width;                                      // A group is this many neighbours in a row.
  uint64_t flat;                                       // All of a block's threads count as one row.
  uint64_t static_shared, private_bytes, frame_bytes;  // A fiber's private memory is its stack.
  uint64_t by_rows;                                    // Nothing keeps a block's rows together.
  uint64_t yields;                                     // Some groups let others run where there is no barrier.
  uint64_t waits;                                      // They do so to wait.
} facts;

typedef struct fiber fiber;

typedef struct {
  anyhip_launch launch;
  anyhip_worker* worker;
  triple block;
  char *shared, *dynamic_shared;
  // A group is the threads that run as the lanes of vectors. These describe its first.
  triple thread;
  uint32_t index;
  uint32_t lanes;
  uint32_t lane;  // While a call is made for one of them.
  char* private_memory;
  bool* has_read_clock;
  uint32_t sleep;  // The longest that a thread has asked for since the last pause.
  fiber* fiber;
} context;

// With a copy of its own, the optimiser knows that no store changes the arguments.
static inline context new_context(const anyhip_launch* launch, anyhip_worker* worker, void* arguments,
                                  uint64_t argument_bytes) {
  context c = {.launch = *launch, .worker = worker};
  c.launch.arguments = __builtin_memcpy(arguments, launch->arguments, argument_bytes);
  return c;
}

static inline uint64_t least(uint64_t a, uint64_t b) { return a < b ? a : b; }
static inline uint64_t whole_lines(uint64_t bytes) { return (bytes + LINE - 1) / LINE * LINE; }

static inline uint32_t block_threads(const anyhip_launch* launch) {
  return launch->block[0] * launch->block[1] * launch->block[2];
}

// A block's memory is its static shared variables, the dynamic ones, and a line for the tally.
static inline uint64_t block_bytes(const anyhip_launch* launch, uint64_t static_shared) {
  return static_shared + whole_lines(launch->dynamic_shared_bytes) + LINE;
}

static inline void place_block(context* c, char* memory, uint64_t static_shared) {
  c->shared = memory;
  c->dynamic_shared = memory + static_shared;
}

static inline triple position(const uint32_t size[3], uint64_t number) {
  if (number < size[0]) return (triple){number, 0, 0};
  uint64_t row = number / size[0];
  return (triple){number % size[0], row % size[1], row / size[1]};
}

static inline void advance(triple* at, const uint32_t size[3]) {
  if (++at->x < size[0]) return;
  at->x = 0;
  if (++at->y < size[1]) return;
  at->y = 0;
  ++at->z;
}

// Gives the worker a turn while threads wait.
static inline void pause_block(context* c) {
  c->worker->library->pause(c->worker, c->sleep);
  c->sleep = 0;
}
