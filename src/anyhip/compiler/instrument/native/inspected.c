// Hands what an instrumented kernel's threads do to its inspector. See ../inspection.py.
#include "compiler/targets/cpu/native/context.h"
#include "access_log.h"
#include "inspector.h"

static inline anyhip_inspector* inspector(context* c) { return ((anyhip_access_log*)c->launch.device)->inspector; }

static inline uint64_t first_thread(context* c) {
  uint64_t block = ((uint64_t)c->block.z * c->launch.grid[1] + c->block.y) * c->launch.grid[0] + c->block.x;
  return block << ANYHIP_THREAD_BITS | c->index;
}

// For a group's active `lanes`. The group's code fills in the inspector's arrays.

INLINE void* anyhip_lane_addresses(context* c) { return inspector(c)->addresses; }
INLINE void* anyhip_lane_values(context* c) { return inspector(c)->values; }
INLINE void* anyhip_lane_taints(context* c) { return inspector(c)->taints; }

INLINE uint64_t anyhip_lanes_access(context* c, const anyhip_site* site, uint64_t lanes, const char* first,
                                    int64_t stride, const char* array, uint64_t tainted) {
  anyhip_inspector* i = inspector(c);
  if (site->flags & ANYHIP_STATIC_SHARED) i->array = (uint64_t)array;
  if (site->flags & ANYHIP_WRITES) i->tainted = tainted;
  return i->access(i, site, first_thread(c), lanes, (uint64_t)first, stride);
}

INLINE uint64_t anyhip_lanes_event(context* c, const anyhip_site* site, uint64_t lanes, uint32_t event, uint64_t first,
                                   uint64_t second) {
  if (event == ANYHIP_BEFORE_WARP_SYNC && lanes == (lane_set)-1 && first == lanes) return 0;  // Nobody will wait.
  if (event == ANYHIP_ENTER) first = (uint64_t)c->shared, second = (uint64_t)c->dynamic_shared;
  return inspector(c)->event(inspector(c), site, first_thread(c), lanes, first, second, event);
}

// For one thread.

static inline uint64_t own_lane(context* c) { return (uint64_t)1 << c->lane; }

INLINE uint32_t anyhip_inspect_load(context* c, const anyhip_site* site, const char* address, const char* array) {
  return anyhip_lanes_access(c, site, own_lane(c), address, 0, array, 0) ? inspector(c)->taints[c->lane] : 0;
}

INLINE uint32_t anyhip_inspect_store(context* c, const anyhip_site* site, const char* address, const char* array,
                                     uint64_t value, uint32_t bytes, uint32_t taint) {
  __builtin_memcpy(inspector(c)->values + c->lane * bytes, &value, bytes);
  inspector(c)->taints[c->lane] = taint;
  return anyhip_lanes_access(c, site, own_lane(c), address, 0, array, taint ? own_lane(c) : 0) != 0;
}

INLINE uint64_t anyhip_inspect_event(context* c, const anyhip_site* site, uint32_t event, uint64_t first,
                                     uint64_t second) {
  return anyhip_lanes_event(c, site, own_lane(c), event, first, second);
}

// An event that each thread of a group must report by itself.
INLINE uint64_t anyhip_inspect_own(context* c, const anyhip_site* site, uint32_t event, uint64_t first, uint64_t second,
                                   const char* array, uint64_t third) {
  inspector(c)->array = (uint64_t)array, inspector(c)->addresses[0] = third;
  return anyhip_inspect_event(c, site, event, first, second);
}

INLINE void anyhip_inspect_if(context* c, const anyhip_site* site, uint32_t event, uint32_t condition, uint64_t first,
                              uint64_t second) {
  if (__builtin_expect(condition, 0)) anyhip_inspect_event(c, site, event, first, second);
}

INLINE void anyhip_inspect_read_if(context* c, const anyhip_site* site, const char* address, const char* array,
                                   uint32_t condition) {
  if (condition) anyhip_inspect_load(c, site, address, array);
}
