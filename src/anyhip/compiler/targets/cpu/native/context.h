// What lowered device code knows of the threads that it is running. Every function gets a pointer
// to it; where all calls are inlined, the optimiser dissolves it into registers.
#pragma once

#include <anyhip/abi.h>
#include <stdbool.h>

#define INLINE __attribute__((always_inline))

enum { LINE = 64, PAGE = 4096 };

// A bit for each lane of a warp. The command line defines WARP.
#if WARP == 64
typedef uint64_t lane_set;
#else
typedef uint32_t lane_set;
#endif

typedef struct {
  uint32_t x, y, z;
} triple;

// `Rows` in variant.py.
enum { IN_BLOCK, WHOLE_BLOCK, WHOLE_PLANE, ACROSS_BLOCKS };

// What the passes found out about a kernel (`_Facts` in lower.py). The runners fold to fit it.
extern const struct {
  uint64_t width;   // A group is this many neighbours in a row.
  uint64_t rows;    // What counts as a row.
  uint64_t axis;    // Along which rows lie.
  uint64_t margin;  // Bytes on each side of shared memory that masked accesses may read and put back.
  uint64_t static_shared;
  uint64_t private_bytes;  // The local arrays of a group or of a fiber.
  uint64_t frame_bytes;    // What a group keeps while it is stopped.
  uint64_t by_rows;        // A block's rows need not run together.
  uint64_t yields;         // Groups stop to let others run, and not only at barriers.
} anyhip_facts;

typedef struct fiber fiber;

typedef struct {
  anyhip_launch launch;
  anyhip_worker* worker;
  uint32_t reciprocal_x, reciprocal_y;  // Of the block's sizes.
  triple block;
  char *shared, *dynamic_shared;
  // A group is the threads that run as the lanes of vectors. These describe its first.
  triple thread;
  uint32_t index;
  uint32_t lanes;
  uint32_t lane;  // While a call is made for one of them.
  char* private_memory;
  bool* has_read_clock;
  // What threads have done in the block's present turn.
  uint32_t sleep;  // The longest that one has asked for.
  bool has_waited;
  bool has_moved;  // One has done more than wait for other blocks.
  fiber* fiber;
} context;

// `n / size` is `n * reciprocal(size) >> 20` for any two sizes that a block can have.
static inline uint32_t reciprocal(uint32_t size) { return ((1 << 20) + size - 1) / size; }

// With a copy of its own, the optimiser knows that no store changes the arguments.
static inline context new_context(const anyhip_launch* launch, anyhip_worker* worker, void* arguments,
                                  uint64_t argument_bytes) {
  context c = {*launch, worker, reciprocal(launch->block[0]), reciprocal(launch->block[1])};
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
  return static_shared + whole_lines(launch->dynamic_shared_bytes) + LINE + 2 * anyhip_facts.margin;
}

static inline void place_block(context* c, char* memory, uint64_t static_shared) {
  c->shared = memory + anyhip_facts.margin;
  c->dynamic_shared = c->shared + static_shared;
}

static inline void note_block(const context* c) {
  volatile uint32_t* noted = c->worker->place.block;
  noted[0] = c->block.x, noted[1] = c->block.y, noted[2] = c->block.z;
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

static inline uint64_t gpu_shared_bytes(const anyhip_launch* launch) {
  return anyhip_facts.static_shared + launch->dynamic_shared_bytes;
}

// Ends the turn of a block whose threads wait.
static inline anyhip_progress end_turn(context* c, anyhip_turns* turns) {
  anyhip_progress progress = c->has_moved ? ANYHIP_MOVING : ANYHIP_STUCK;
  turns->sleep = c->sleep;
  c->sleep = 0, c->has_waited = c->has_moved = false;
  return progress;
}
