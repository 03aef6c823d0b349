// Notes which bytes an instrumented kernel touches. See ../touches.py.
#include "compiler/targets/cpu/native/context.h"
#include "access_log.h"

// An access of an absurd size faults long before this.
enum { MOST_BYTES = 1 << 30 };
enum { MOST_MARKED = 64 * ANYHIP_SPILL_WORDS };

// The kernel finds its log where it would otherwise never look: in the launch's `device`.
INLINE void anyhip_run_checked(const anyhip_launch* launch, anyhip_worker* worker, uint64_t first, uint64_t last,
                               anyhip_entry entry, const struct anyhip_kernel_facts* facts) {
  anyhip_log_pool* pool = *(anyhip_log_pool* const*)launch->arguments;
  anyhip_launch own = *launch;
  own.arguments = (const char*)launch->arguments + 16;
  own.device = pool->take(pool, launch, facts);
  entry(&own, worker, first, last);
  pool->put_back(pool, own.device);
}

// Marks from 1 to `MOST_MARKED` bytes.
static inline INLINE void mark(context* c, const char* site, uint32_t salt, uint64_t address, uint64_t size) {
  anyhip_access_log* log = c->launch.device;
  uint64_t tile = address >> ANYHIP_TILE_BITS, shift = address % 64;
  anyhip_cursor* cursor = &log->cursors[(tile + salt) % ANYHIP_CURSORS];
  if (__builtin_expect(cursor->tile != tile || cursor->site != site, false)) log->seek(log, cursor, site, tile);
  uint64_t* word = &cursor->words[address / 64 % ANYHIP_TILE_WORDS];
  uint64_t last = (uint64_t)-1 >> -size % 64, spilled = last >> 1 >> (63 - shift);
  if (size > 64) {
    *word++ |= (uint64_t)-1 << shift;
    *word |= last << shift | ~((uint64_t)-1 << shift);
  } else {
    *word |= last << shift;
  }
  if (spilled) word[1] |= spilled;
}

INLINE void anyhip_touch(context* c, const char* site, uint32_t salt, const void* pointer, uint64_t size) {
  uint64_t address = (uint64_t)pointer;
  for (size = least(size, MOST_BYTES); size > MOST_MARKED; size -= MOST_MARKED, address += MOST_MARKED) {
    mark(c, site, salt, address, MOST_MARKED);
  }
  if (size) mark(c, site, salt, address, size);
}

// The access of each of a group's active `lanes`, of which there is at least one.
INLINE void anyhip_touch_lanes(context* c, const char* site, uint32_t salt, const char* first, uint64_t size,
                               int64_t stride, uint64_t lanes) {
  while (lanes) {
    uint32_t lane = __builtin_ctzll(lanes);
    uint64_t run = stride == size ? __builtin_ctzg(~(lanes >> lane), 64) : 1;
    anyhip_touch(c, site, salt, first + lane * stride, run * size);
    lanes &= (uint64_t)-2 << (lane + run - 1);
  }
}
