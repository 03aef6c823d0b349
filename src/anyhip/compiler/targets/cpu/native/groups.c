// The fast path: runs a block as groups of threads, and supplies the primitives that never wait.
#include "context.h"
#include "reals.h"

#define READ(type, name, value) \
  INLINE type anyhip_##name(context *c) { return value; }
#define READ_AXES(name, of_x, of_y, of_z) \
  READ(uint32_t, name##_x, of_x) READ(uint32_t, name##_y, of_y) READ(uint32_t, name##_z, of_z)

// `n / size` is `n * reciprocal(size) >> 20` for any two sizes that a block can have.
static inline uint32_t reciprocal(uint32_t size) { return ((1 << 20) + size - 1) / size; }

READ_AXES(block, c->block.x, c->block.y, c->block.z)
READ_AXES(block_dim, c->launch.block[0], c->launch.block[1], c->launch.block[2])
READ_AXES(grid_dim, c->launch.grid[0], c->launch.grid[1], c->launch.grid[2])
READ_AXES(group, c->thread.x, c->thread.y, c->thread.z)
READ(uint32_t, reciprocal_x, reciprocal(c->launch.block[0]))
READ(uint32_t, reciprocal_y, reciprocal(c->launch.block[1]))
READ(uint32_t, group_index, c->index)
READ(uint32_t, group_lanes, c->lanes)
READ(uint32_t, thread_index, c->index + c->lane)
READ(uint32_t, processor, c->worker->processor)
READ(uint32_t, dynamic_shared_bytes, c->launch.dynamic_shared_bytes)
READ(uint64_t, launch_time, c->launch.start_time)
READ(bool, cooperative, c->launch.cooperative)
READ(const void*, arguments, c->launch.arguments)
READ(void*, shared, c->shared)
READ(void*, dynamic_shared, c->dynamic_shared)
READ(void*, tally, c->dynamic_shared + whole_lines(c->launch.dynamic_shared_bytes))
READ(void*, private_memory, c->private_memory)

INLINE void anyhip_select_lane(context* c, uint32_t lane) { c->lane = lane; }

INLINE bool anyhip_is_shared(context* c, const char* address) {
  return address >= c->shared && address < c->dynamic_shared + c->launch.dynamic_shared_bytes;
}

// One worker runs a whole block.
INLINE void anyhip_fence_block(context* c) { __atomic_signal_fence(__ATOMIC_SEQ_CST); }
INLINE void anyhip_fence_device(context* c) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
INLINE void anyhip_fence_system(context* c) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }

// STR-11: a thread's first reading is the launch's start, as if all threads had begun at once.
INLINE uint64_t anyhip_clock(context* c) {
  bool first = !*c->has_read_clock;
  *c->has_read_clock = true;
  return first ? c->launch.start_time : c->worker->library->clock(c->worker);
}

INLINE uint64_t anyhip_wall_clock(context* c) { return anyhip_clock(c); }

// A yield always follows, so that the threads sleep together.
INLINE void anyhip_sleep(context* c, uint32_t nanoseconds) {
  if (nanoseconds > c->sleep) c->sleep = nanoseconds;
}

INLINE void anyhip_trap(context* c) { c->worker->library->trap(c->worker); }
INLINE void anyhip_meet_blocks(context* c) { c->worker->library->grid_sync(c->worker); }
INLINE void* anyhip_malloc(context* c, uint64_t bytes) { return c->worker->library->allocate(c->worker, bytes); }
INLINE void anyhip_free(context* c, void* block) { c->worker->library->release(c->worker, block); }

INLINE int32_t anyhip_printf(context* c, const char* format, const void* arguments) {
  return c->worker->library->print(c->worker, format, arguments);
}

INLINE void anyhip_assert_fail(context* c, const char* expression, const char* file, uint32_t line,
                               const char* function) {
  uint32_t size[3] = {c->launch.block[0], c->launch.block[1], c->launch.block[2]};
  triple thread = position(size, c->index + c->lane);
  uint32_t ids[6] = {c->block.x, c->block.y, c->block.z, thread.x, thread.y, thread.z};
  c->worker->library->assert_fail(c->worker, expression, file, line, function, ids);
}

// LLVM calls this for `__bf16` on CPUs without it, and libgcc has it only since GCC 13. The result is
// the low half of a float's register: returning a `__bf16` would call this again.
__attribute__((used)) float __truncsfbf2(float x) {
  union {
    float value;
    uint32_t bits;
  } number = {x};
  number.bits = x != x ? 0x7fc0 : (number.bits + 0x7fff + (number.bits >> 16 & 1)) >> 16;
  return number.value;
}

static inline triple rows_of(const context* c, const facts* p) {
  if (p->flat) return (triple){block_threads(&c->launch), 1, 1};
  return (triple){c->launch.block[0], c->launch.block[1], c->launch.block[2]};
}

// These test at their ends, as no size is 0.
#define FOR_EACH_ROW(c, rows)                                                  \
  for (uint32_t row_start = (c).thread.y = (c).thread.z = 0, more_rows = true; more_rows; \
       row_start += (rows).x, more_rows = next_row(&(c), rows))
#define FOR_EACH_GROUP(c, rows, width)                                              \
  for (uint32_t x = 0, more = true; more && select_group(&(c), row_start, x, rows); \
       more = (x += (width)) < (rows).x)

static inline bool next_row(context* c, triple rows) {
  if (++c->thread.y < rows.y) return true;
  c->thread.y = 0;
  return ++c->thread.z < rows.z;
}

static inline bool select_group(context* c, uint32_t row_start, uint32_t x, triple rows) {
  c->thread.x = x, c->index = row_start + x, c->lanes = rows.x - x;
  return true;
}

// The kernel, if no thread of it ever waits.
void anyhip_kernel(context*);

// Blocks that lie side by side may run a row at a time, which sweeps memory as a plain loop would.
enum { MAX_ABREAST = 256 };

INLINE void anyhip_run_straight(const anyhip_launch* launch, anyhip_worker* worker, uint64_t first, uint64_t last,
                                void* arguments, uint64_t argument_bytes, const facts* p) {
  bool has_read_clock;
  context c = new_context(launch, worker, arguments, argument_bytes);
  uint64_t shared_bytes = block_bytes(launch, p->static_shared);
  char* scratch = worker->library->scratch(worker, shared_bytes + p->private_bytes);
  place_block(&c, scratch, p->static_shared);
  c.private_memory = scratch + shared_bytes, c.has_read_clock = &has_read_clock;
  triple rows = rows_of(&c, p);
  for (c.block = position(launch->grid, first); first < last; advance(&c.block, c.launch.grid)) {
    uint32_t leftmost = c.block.x, abreast = 1;
    if (p->by_rows) abreast = least(least(last - first, c.launch.grid[0] - leftmost), MAX_ABREAST);
    FOR_EACH_ROW(c, rows) {
      for (uint32_t b = 0; b < abreast; ++b) {
        c.block.x = leftmost + b;
        FOR_EACH_GROUP(c, rows, p->width) {
          has_read_clock = false;
          anyhip_kernel(&c);
        }
      }
    }
    first += abreast;
  }
}

// Otherwise the kernel runs a group from one state to its next, and keeps what lives on in `frame`.
// Odd states are yields, and even ones barriers.
int32_t anyhip_resume(context*, void* frame, int32_t state);
enum { START = 0, DONE = -2 };

typedef struct {
  int32_t state;
  bool has_read_clock;
} group;

// What the groups of a block were doing when its last turn ended. 0 means that all are done.
enum { AT_BARRIER = 1, YIELDED = 2 };

// Blocks whose threads yield take turns too, as many as stay in the cache together.
enum { MAX_BATCH = 64, BATCH_BYTES = 192 << 10 };

INLINE void anyhip_run_resumable(const anyhip_launch* launch, anyhip_worker* worker, uint64_t first, uint64_t last,
                                 void* arguments, uint64_t argument_bytes, const facts* p) {
  context c = new_context(launch, worker, arguments, argument_bytes);
  triple rows = rows_of(&c, p);
  uint64_t groups = (rows.x + p->width - 1) / p->width * rows.y * rows.z;
  uint64_t groups_at = block_bytes(launch, p->static_shared);
  uint64_t frames_at = groups_at + whole_lines(groups * sizeof(group));
  uint64_t private_at = frames_at + whole_lines(groups * p->frame_bytes);
  uint64_t bytes = (private_at + groups * p->private_bytes + 255) / 256 * 256;
  uint64_t batch = p->yields ? least(BATCH_BYTES / bytes + 1, MAX_BATCH) : 1;
  char* scratch = worker->library->scratch(worker, batch * bytes);
  uint32_t doing[MAX_BATCH];
  for (triple origin = position(launch->grid, first); first < last; first += batch, origin = c.block) {
    if (p->yields) batch = least(batch, last - first);
    for (uint64_t b = 0; b < batch; ++b) {
      __builtin_memset(scratch + b * bytes + groups_at, START, groups * sizeof(group));
      doing[b] = AT_BARRIER;
    }
    for (uint32_t any = AT_BARRIER; any;) {
      if (p->waits && any & YIELDED) pause_block(&c);
      any = 0;
      c.block = origin;
      for (uint64_t b = 0; b < batch; ++b, advance(&c.block, c.launch.grid)) {
        if (p->yields && !doing[b]) continue;
        // A barrier opens once no group is still on its way there.
        bool open = !p->yields || !(doing[b] & YIELDED);
        char *memory = scratch + b * bytes, *frame = memory + frames_at;
        group* g = (group*)(memory + groups_at);
        uint32_t now = 0;
        place_block(&c, memory, p->static_shared);
        c.private_memory = memory + private_at;
        FOR_EACH_ROW(c, rows) FOR_EACH_GROUP(c, rows, p->width) {
          int32_t state = g->state;
          c.has_read_clock = &g->has_read_clock;
          if (state != DONE && (open || state & 1)) g->state = state = anyhip_resume(&c, frame, state);
          if (state != DONE) now |= p->yields && state & 1 ? YIELDED : AT_BARRIER;
          ++g, frame += p->frame_bytes, c.private_memory += p->private_bytes;
        }
        any |= doing[b] = now;
      }
    }
  }
}
