// Notes which bytes an instrumented kernel touches. See cpu/touches.py.
#include "context.h"
#include "notebook.h"

// An access of an absurd size faults long before this.
enum { MOST_BYTES = 1 << 30 };

// The kernel finds its notebook where it would otherwise never look: in the launch's `device`.
INLINE void anyhip_run_checked(const anyhip_launch *launch, anyhip_worker *worker, uint64_t first, uint64_t last,
                               anyhip_entry entry) {
  anyhip_shelf *shelf = *(anyhip_shelf *const *)launch->arguments;
  anyhip_launch own = *launch;
  own.arguments = (const char *)launch->arguments + 16;
  own.device = shelf->take(shelf);
  entry(&own, worker, first, last);
  shelf->put_back(shelf, own.device);
}

// Bit n of the pattern stands for the byte at `address + n`.
static inline INLINE void mark(context *c, const char *site, uint32_t salt, uint64_t address, uint64_t pattern) {
  anyhip_notebook *notebook = c->launch.device;
  uint64_t tile = address >> ANYHIP_TILE_BITS, shift = address % 64;
  anyhip_cursor *cursor = &notebook->cursors[(tile + salt) % ANYHIP_CURSORS];
  if (__builtin_expect(cursor->tile != tile || cursor->site != site, false)) notebook->turn(notebook, cursor, site, tile);
  uint64_t *word = &cursor->words[address / 64 % ANYHIP_TILE_WORDS];
  word[0] |= pattern << shift;
  word[1] |= pattern >> 1 >> (63 - shift);
}

INLINE void anyhip_touch(context *c, const char *site, uint32_t salt, const void *pointer, uint64_t size) {
  uint64_t address = (uint64_t)pointer;
  for (size = least(size, MOST_BYTES); size > 64; size -= 64, address += 64) mark(c, site, salt, address, -1);
  if (size) mark(c, site, salt, address, (uint64_t)-1 >> (64 - size));
}

// The access of each of a group's active `lanes`, of which there is at least one.
INLINE void anyhip_touch_lanes(context *c, const char *site, uint32_t salt, const char *first, uint64_t size,
                               int64_t stride, uint32_t lanes) {
  while (lanes) {
    uint32_t lane = __builtin_ctz(lanes);
    uint64_t run = stride == size ? __builtin_ctzll(~((uint64_t)lanes >> lane)) : 1;
    anyhip_touch(c, site, salt, first + lane * stride, run * size);
    lanes &= (uint64_t)-1 << (lane + run);
  }
}
